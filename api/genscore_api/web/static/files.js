// The files of the form. A file that the service holds already has a digest, and is `gone` once it has expired.

const leftOut = (items) => (items.length ? `Left out: ${names(items)}.` : "");
const unreadable = (name) => ({files: [], note: `Could not read ${name}. ${LINKS}`});
const sentences = (...parts) => parts.filter(Boolean).join(" ");

/** The place for one file, such as the holdout. Its `files` are final once the promise `reading` has settled. */
class Zone {
  constructor(zone) {
    this.list = zone.querySelector("ul");
    this.note = zone.querySelector(".note");
    this.input = zone.querySelector("input[name]");
    this.input.addEventListener("change", () => {
      if (this.input.files.length) this.reading = this.add([...this.input.files]);
      this.input.value = "";
    });
    zone.addEventListener("dragover", () => zone.classList.add("over"));
    zone.addEventListener("dragleave", () => zone.classList.remove("over"));
    zone.addEventListener("drop", (event) => {
      zone.classList.remove("over");
      if (!this.input.matches(":disabled")) this.drop(event.dataTransfer);
    });
    this.hold(JSON.parse(zone.dataset.stored));
  }

  drop({items, files}) {
    const entries = [...items].map((item) => item.webkitGetAsEntry()).filter(Boolean);
    const folder = entries.find((entry) => entry.isDirectory);
    const others = entries.filter((entry) => entry !== folder);
    if (folder) this.reading = this.read(folder.name, () => this.dropped(folder), leftOut(others));
    else if (files.length) this.reading = this.add([...files]);
  }

  /** A folder of parts or of pictures is sent as its zip. */
  async dropped(folder) {
    const zip = await zipOf(await folderContent(folder, `${folder.name}/`), `${folder.name}.zip`);
    return zip ? {files: [zip]} : {files: [], note: `${folder.name} is too large. Zip it, and drop the zip here.`};
  }

  /** What `find` gives takes the place of all that was here, even if it is nothing: the user meant to replace that. */
  async read(name, find, remark) {
    this.hold([], `Reading ${name}…`);
    const waiting = this.files;
    const {files, note} = await find().catch(() => unreadable(name));
    if (this.files !== waiting) return; // something else was chosen meanwhile
    this.replace(files, sentences(note, remark));
  }

  replace(files, note) {
    this.hold(files, note);
    this.wasRefused = !files.length;
  }

  add([file, ...others]) {
    this.hold([file], others.length ? `This takes one file. ${leftOut(others)}` : "");
  }

  hold(files, note = "") {
    this.files = files;
    this.wasRefused = false;
    this.note.textContent = note;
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
    const state = element("small", {}, file.gone ? "no longer stored" : readableSize(file.size));
    return element("li", {className: file.gone ? "gone" : ""}, element("span", {}, file.name), state, remove);
  }
}

/** The place for a model: its graph, its weight files, and the companion files of a Hugging Face folder. */
class ModelZone extends Zone {
  constructor(zone) {
    super(zone);
    this.companions = JSON.parse(zone.dataset.companions);
    this.cameWithGraph = this.files;
    const folder = zone.querySelector("input[webkitdirectory]");
    zone.querySelector(".folder").addEventListener("click", () => folder.click());
    folder.addEventListener("change", () => {
      const content = [...folder.files].map((file) => [file.webkitRelativePath.replace(/^[^/]*\//, ""), file]);
      this.reading = this.read("the folder", () => modelAmong(content, this.companions));
      folder.value = "";
    });
    // A browser tells of a folder in which it sees no file just as it does of a closed dialog.
    folder.addEventListener("cancel", () => {
      this.note.textContent = sentences("No folder was taken.", this.files.length && "These files stay.", LINKS);
    });
  }

  async dropped(folder) {
    return modelAmong(await folderContent(folder), this.companions);
  }

  /** Each choice builds on the one before, so it waits for that. */
  async read(...what) {
    await this.reading;
    await super.read(...what);
  }

  replace(files, note) {
    this.cameWithGraph = files;
    super.replace(files, note);
  }

  /** Files that come with a graph may be all of a folder, so only those that belong to it are taken. */
  async add(chosen) {
    await this.reading;
    const hasGraph = chosen.some((file) => isGraph(file) && !isHidden(file.name));
    if (chosen.length === 1 || !hasGraph) return this.join(chosen, []);
    this.note.textContent = "Reading the graph…";
    const content = chosen.map((file) => [file.name, file]);
    const {files, note} = await modelAmong(content, this.companions).catch(() => unreadable(names(chosen)));
    if (files.length) this.join(files, [leftOut(chosen.filter((file) => !files.includes(file)))]);
    else this.replace([], note);
  }

  /** A file takes the place of one with its name, and otherwise joins the others. */
  join(files, notes) {
    const others = this.files.filter((old) => !files.some((file) => file.name === old.name));
    if (!files.some(isGraph)) return this.hold([...others, ...files]);

    // The weights of the model before would be read in silence if their names fit, so they leave with their graph.
    const oldGraph = this.cameWithGraph.find(isGraph) ?? this.cameWithGraph[0];
    const leaving = this.files.includes(oldGraph) ? this.cameWithGraph : [];
    const removed = others.filter((old) => leaving.includes(old) && old !== oldGraph);
    const kept = others.filter((old) => !leaving.includes(old));
    if (removed.length) notes.push(`Removed with the model before: ${names(removed)}.`);
    if (oldGraph && kept.length) notes.push(`Kept: ${names(kept)}. Remove what belongs to the model before.`);
    this.cameWithGraph = files;
    this.hold([...files, ...kept], sentences(...notes));
  }
}
