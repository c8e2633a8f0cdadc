from tests.reference import PAGE, page_text

PAGE.write_text(page_text(), encoding="utf-8")
print(f"Wrote {PAGE}")
