// The server renders every page. The scripts add what it cannot. They are joined into one module, this file first.

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function readableSize(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(bytes || 1) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["bytes", "KB", "MB", "GB"][power]}`;
}

/** Unfold the group that holds a control. */
function reveal(control) {
  control.closest("details")?.setAttribute("open", "");
}

for (const time of document.querySelectorAll("time")) {
  time.textContent = new Date(time.dateTime).toLocaleString([], {dateStyle: "medium", timeStyle: "short"});
}

// Behind a proxy that does the TLS, only the browser knows the service's address.
for (const origin of document.querySelectorAll(".origin")) origin.textContent = location.origin;

// A double click would send a form twice.
for (const form of document.querySelectorAll("form[method=post]")) {
  let sent = false;
  form.addEventListener("submit", (event) => {
    if (sent) event.preventDefault();
    sent = true;
  });
  addEventListener("pageshow", () => (sent = false));
}
