// The forms that take a file, and the one that says how it was read.

export function handleUploads() {
  document.addEventListener("change", ({ target }) => {
    if (target.type !== "file") return;
    const { maxBytes, tooLarge } = target.form.dataset;
    target.setCustomValidity(target.files[0]?.size > Number(maxBytes) ? tooLarge : "");
    target.reportValidity();
  });

  // Once a choice has changed, the result below is not of that choice: it cannot be saved or stored.
  const reading = document.getElementById("reading");
  if (!reading) return;
  const choices = (form) => String(new URLSearchParams(new FormData(form)));
  // On a slow link a choice may have been made before this script came, so only a copy is reset.
  const copy = reading.cloneNode(true);
  copy.reset();
  const asRead = choices(copy);
  function markResult() {
    const isChanged = reading.classList.toggle("changed", choices(reading) !== asRead);
    for (const part of document.querySelectorAll("#reading ~ *")) part.inert = isChanged;
  }
  markResult();
  reading.addEventListener("input", markResult);
  addEventListener("pageshow", ({ persisted }) => {
    if (persisted) reading.reset();
    markResult();
  });
}
