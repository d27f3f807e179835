// Send the form, and show what is refused. The service reads the fields' text, and words every refusal of it.

const REQUIRED = ["model", "holdout"];
const ACCEPTING_MILLISECONDS = 500;
const SIGNED_OUT = {
  detail: "You are signed out, so nothing was sent.",
  hint: "Your files and options stay here. Sign in again, and then press Evaluate.",
  link: element("a", {href: "/sign-in", target: "_blank"}, "Sign in in a new tab"),
};

class EvaluationForm {
  constructor(form) {
    this.form = form;
    this.fieldset = form.querySelector("fieldset");
    this.button = form.querySelector("[type=submit]");
    this.status = document.getElementById("upload");
    this.cancel = this.status.querySelector("button");
    this.refusal = document.getElementById("refusal");
    this.zones = [...form.querySelectorAll(".drop")].map((zone) =>
      zone.dataset.companions ? new ModelZone(zone) : new Zone(zone),
    );
    form.addEventListener("submit", (event) => {
      event.preventDefault();
      this.submit();
    });
    // Otherwise the browser leaves the page for a file that misses its place.
    for (const type of ["dragover", "drop"]) addEventListener(type, (event) => event.preventDefault());
    addEventListener("beforeunload", (event) => this.request && event.preventDefault());
    addEventListener("pageshow", (event) => event.persisted && this.lock(false));
    this.cancel.addEventListener("click", () => this.request?.abort());
    this.refusal.addEventListener("click", (event) => {
      if (!event.target.hash) return;
      event.preventDefault();
      this.leadTo(event.target.hash.slice(1));
    });
    this.lock(false);
    if (!this.refusal.hidden) this.mark([...this.refusal.querySelectorAll("a")].map((link) => link.hash.slice(1)));
  }

  async submit() {
    if (this.fieldset.disabled) return;
    this.clearRefusal();

    // An edit from here on would be shown, but not sent.
    this.lock(true);
    await Promise.all(this.zones.map((zone) => zone.reading));
    const incomplete = this.refusalOfFiles();
    if (incomplete) {
      this.lock(false);
      return this.refuse(incomplete);
    }

    const typed = [...this.form.querySelectorAll(".field [name]")]
      .filter((control) => control.value.trim())
      .map((control) => [control.name, control.value]);
    const files = this.zones.flatMap((zone) => zone.files.map((file) => [zone.input.name, file]));
    let answer = await this.post("/check", new URLSearchParams([...typed, ...files.map(([role]) => [role, "coming"])]));
    let arrived = null;
    if (answer?.status === 204) {
      const key = crypto.getRandomValues(new Uint32Array(4)).join("-");
      answer = await this.post("/evaluations", formData(typed, files), key);
      arrived = answer?.status ? answer : await this.askAfter(key);
    }

    const address = arrived?.status === 202 && arrived.getResponseHeader("Location");
    // The form stays locked until the next page is there, so that a second click makes no second evaluation.
    if (address && answer) return location.assign(address);
    this.lock(false);
    const isForTheForm = answer?.response?.beside_its_field !== undefined;
    if (address) this.refuse(tooLate(address));
    else if (answer) this.refuse(isForTheForm ? answer.response : unanswered(answer.status));
  }

  /** The last byte may have left just before an upload was cancelled or broke off. Only the service can tell. */
  async askAfter(key) {
    this.cancel.hidden = true;
    await new Promise((resolve) => setTimeout(resolve, ACCEPTING_MILLISECONDS));
    return this.post("/sent", null, key);
  }

  /** The finished request, or null if it was cancelled. Only XMLHttpRequest tells how much of an upload has left. */
  post(address, body, key) {
    const [bar, words] = this.status.children;
    const request = (this.request = new XMLHttpRequest());
    bar.removeAttribute("value");
    words.textContent = "";
    this.cancel.hidden = !body;
    if (body instanceof FormData) {
      request.upload.onprogress = ({loaded, total}) => {
        bar.value = loaded / total;
        this.cancel.hidden = loaded === total;
        words.textContent = loaded < total ? `${readableSize(loaded)} of ${readableSize(total)}` : "Sent. Storing…";
      };
    }
    request.open("POST", address);
    request.setRequestHeader("Genscore-Page-Project", this.form.dataset.project);
    if (key) request.setRequestHeader("Idempotency-Key", key);
    request.responseType = "json";
    request.send(body);
    return new Promise((resolve) => {
      request.onabort = () => resolve(null);
      request.onload = request.onerror = () => resolve(request);
    }).finally(() => (this.request = null));
  }

  lock(locked) {
    this.fieldset.disabled = this.button.disabled = locked;
    this.status.hidden = !locked;
    this.cancel.hidden = true;
  }

  refusalOfFiles() {
    const roles = (zones) => zones.map((zone) => zone.input.name);
    const empty = roles(this.zones.filter((zone) => !zone.files.length)).filter((role) => REQUIRED.includes(role));
    if (empty.length) {
      return {detail: `There is no ${empty.join(" and no ")} yet.`, hint: "An evaluation needs both.", fields: empty};
    }
    const refused = this.zones.filter((zone) => zone.wasRefused);
    if (refused.length) {
      for (const zone of refused) zone.wasRefused = false;
      const hint = "Choose it again, or press Evaluate once more to go without.";
      return {detail: `Nothing was taken as ${roles(refused).join(" or ")}.`, hint, fields: roles(refused)};
    }
    const expired = this.zones.filter((zone) => zone.files.some((file) => file.gone));
    if (!expired.length) return null;
    const gone = expired.flatMap((zone) => zone.files.filter((file) => file.gone));
    const hint = "Choose each again, or remove it.";
    return {detail: `The service no longer stores ${names(gone)}.`, hint, fields: roles(expired)};
  }

  refuse({detail, hint, fields = [], beside_its_field, link}) {
    this.mark(fields);
    const control = beside_its_field && document.getElementById(fields[0]);
    if (control && control.closest(".field")) {
      control.after(element("p", {id: "mistake", role: "alert"}, `${detail} ${hint}`));
      control.ariaInvalid = "true";
      return this.leadTo(control.name);
    }
    this.refusal.querySelector(".detail").textContent = detail;
    this.refusal.querySelector(".hint").textContent = hint;
    const links = fields.map((name) => element("a", {href: `#${name}`}, `Go to ${name}`));
    this.refusal.querySelector("nav").replaceChildren(...links, link ?? "");
    this.refusal.hidden = false;
    this.refusal.focus();
  }

  clearRefusal() {
    this.refusal.hidden = true;
    document.getElementById("mistake")?.remove();
    this.form.querySelector("[aria-invalid]")?.removeAttribute("aria-invalid");
    this.mark([]);
  }

  mark(fields) {
    for (const control of this.form.querySelectorAll("[name]")) {
      control.toggleAttribute("data-mentioned", fields.includes(control.name));
      if (fields.includes(control.name)) reveal(control);
    }
  }

  leadTo(name) {
    const control = document.getElementById(name);
    reveal(control);
    control.scrollIntoView({block: "center"});
    control.focus();
  }
}

function formData(typed, files) {
  const data = new FormData();
  for (const [name, text] of typed) data.append(name, text);
  for (const [role, file] of files) {
    if (file.digest) data.append(role, `${file.digest}/${file.name}`);
    else data.append(role, file, file.name); // or else a folder's file would go by its path
  }
  return data;
}

function tooLate(address) {
  const link = element("a", {href: address}, "Open the evaluation");
  return {detail: "It was too late to cancel.", hint: "All files had arrived, so the evaluation was made.", link};
}

function unanswered(status) {
  if (status === 401) return SIGNED_OUT;
  if (status === 403) return {detail: "Your token may not evaluate models.", hint: "It needs the writer's role."};
  return {
    detail: status ? `The upload was answered with HTTP ${status}.` : "The upload broke off.",
    hint: "Check that the service is running, that the files are within its size limit, and that none has changed.",
  };
}

document.querySelectorAll("#evaluate").forEach((form) => new EvaluationForm(form));
