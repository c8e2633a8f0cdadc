// Small comforts of the lists and forms.

const address = new URL(location);

// A filter applies as soon as it is chosen.
document.addEventListener("change", ({ target }) => target.matches(".search select") && target.form.submit());

// The link "Print" leads to the whole list, and prints it once.
if (address.hash === "#print") {
  address.hash = "";
  history.replaceState(null, "", address);
  print();
}

// After a form's answer, Back and Reload then fetch the page, and do not offer to send the form again.
if (document.querySelector("[data-answer]")) {
  address.searchParams.delete("saved");
  history.replaceState(null, "", address);
}
