// The server renders every page. This adds what it cannot: an upload with progress, and a page that keeps up.

const POLL_MILLISECONDS = 400;
// Hints are prose, in which "label" or "output" is an option's name only after one of these words.
const MENTION = /\b(?:Set|Add|Correct|Give|Leave|with|in|and|or|field) (?=([a-z_]+)\b(?! the\b))/g;

function readableSize(bytes) {
  const power = Math.min(3, Math.floor(Math.log2(bytes || 1) / 10));
  return `${Number((bytes / 1024 ** power).toFixed(1))} ${["bytes", "KB", "MB", "GB"][power]}`;
}

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function reveal(control) {
  control.closest("details")?.setAttribute("open", "");
}

/** The files of one role: those chosen here, and those that the service holds, which have a digest. */
class Drop {
  constructor(zone) {
    this.list = zone.querySelector("ul");
    this.input = zone.querySelector("input");
    this.input.addEventListener("change", () => {
      this.add([...this.input.files]);
      this.input.value = "";
    });
    zone.addEventListener("dragover", () => zone.classList.add("over"));
    zone.addEventListener("dragleave", () => zone.classList.remove("over"));
    zone.addEventListener("drop", (event) => {
      zone.classList.remove("over");
      this.add([...event.dataTransfer.files]);
    });
    this.hold(JSON.parse(zone.dataset.stored));
  }

  /** Weight files join the model that is there; another model takes its place. */
  add(files) {
    if (!files.length) return;
    const isModel = (file) => file.digest || /\.onnx$/i.test(file.name);
    const joins = this.input.multiple && !(files.some(isModel) && this.files.some(isModel));
    const kept = joins ? this.files.filter((old) => !files.some((file) => file.name === old.name)) : [];
    this.hold([...kept, ...(this.input.multiple ? files : files.slice(0, 1))]);
  }

  hold(files) {
    this.files = files;
    this.list.replaceChildren(...files.map((file) => this.line(file)));
    this.input.removeAttribute("data-mentioned");
    if (files.length) reveal(this.input);
  }

  line(file) {
    const remove = element("button", {type: "button", className: "link", ariaLabel: `Remove ${file.name}`}, "×");
    remove.addEventListener("click", () => {
      this.hold(this.files.filter((other) => other !== file));
      this.input.focus();
    });
    return element("li", {}, element("span", {}, file.name), element("small", {}, readableSize(file.size)), remove);
  }
}

function optionText(control) {
  if (!("list" in control.dataset) || control.value.trim().startsWith("[")) return control.value;
  return JSON.stringify(control.value.split(",").map((item) => item.trim()).filter(Boolean));
}

/** The API refuses an empty field, so only the filled ones are sent. */
function filledIn(form, drops) {
  const data = new FormData();
  for (const control of form.querySelectorAll(".field [name]")) {
    if (control.value.trim()) data.append(control.name, optionText(control));
  }
  for (const {input, files} of drops) {
    for (const file of files) data.append(input.name, file.digest ?? file);
  }
  return data;
}

function showRefusal(form, {detail, hint}, names = [...hint.matchAll(MENTION)].map((match) => match[1])) {
  const refusal = document.getElementById("refusal");
  refusal.querySelector(".detail").textContent = detail;
  refusal.querySelector(".hint").textContent = hint;
  refusal.hidden = false;
  for (const control of form.querySelectorAll("[name]")) {
    control.toggleAttribute("data-mentioned", names.includes(control.name));
    if (names.includes(control.name)) reveal(control);
  }
  refusal.focus();
}

function unanswered(status) {
  return {
    detail: status ? `The upload was answered with HTTP ${status}.` : "The upload broke off.",
    hint: "Check that the service is running, that the files are within its size limit, and that none has changed.",
  };
}

/** Only XMLHttpRequest tells how much of an upload has left. */
function upload(form, data) {
  const request = new XMLHttpRequest();
  const [status, submit] = [document.getElementById("upload"), form.querySelector("[type=submit]")];
  const [bar, words, cancel] = status.children;
  const setBusy = (busy) => ([submit.disabled, status.hidden] = [busy, !busy]);
  request.upload.onprogress = ({loaded, total}) => {
    bar.value = loaded / total;
    words.textContent = `${readableSize(loaded)} of ${readableSize(total)}`;
  };
  request.onload = request.onerror = () => {
    if (request.status === 202) location.assign(`/evaluations/${request.response.id}`);
    else if (request.status === 401) location.reload();
    else showRefusal(form, request.response?.hint ? request.response : unanswered(request.status));
  };
  request.onloadend = () => setBusy(false);
  cancel.onclick = () => request.abort();
  request.open("POST", "/v1/evaluations");
  request.responseType = "json";
  request.setRequestHeader("Prefer", "respond-async");
  setBusy(true);
  request.send(data);
}

function startForm(form) {
  const drops = [...form.querySelectorAll(".drop")].map((zone) => new Drop(zone));
  // Otherwise the browser leaves the page for a file that misses its place.
  for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    const data = filledIn(form, drops);
    const missing = ["model", "holdout"].filter((role) => !data.has(role));
    if (!missing.length) return upload(form, data);
    const hint = "Drop in both files, or try the example.";
    showRefusal(form, {detail: `There is no ${missing.join(" and no ")} yet.`, hint}, missing);
  });
  form.querySelector("[type=submit]").disabled = false;
  const [detail, hint] = [...document.querySelectorAll("#refusal p")].map((line) => line.textContent);
  if (detail) showRefusal(form, {detail, hint});
}

async function followProgress(shown) {
  const response = await fetch(location.href).catch(() => null);
  const html = response?.status < 500 && (await response.text().catch(() => null));
  if (html) {
    const now = new DOMParser().parseFromString(html, "text/html").getElementById("progress");
    if (!now) return location.reload();
    for (const part of ["h1", ".rows"]) {
      const [line, text] = [shown.querySelector(part), now.querySelector(part).textContent];
      if (line.textContent !== text) line.textContent = text;
    }
    const [bar, share] = [shown.querySelector("progress"), now.querySelector("progress").getAttribute("value")];
    if (share) bar.value = share;
    else bar.removeAttribute("value");
  }
  setTimeout(followProgress, POLL_MILLISECONDS, shown);
}

document.querySelectorAll("#evaluate").forEach(startForm);
document.querySelectorAll("#progress").forEach(followProgress);
for (const time of document.querySelectorAll("time")) {
  time.textContent = new Date(time.dateTime).toLocaleString([], {dateStyle: "medium", timeStyle: "short"});
}
