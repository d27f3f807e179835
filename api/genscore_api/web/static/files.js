// The files of the form. A file that the service holds already has a digest, and is `gone` once it has expired.

const isGraph = (file) => /\.onnx$/i.test(file.name);
const names = (files) => files.map((file) => file.name).join(", ");

/** The files in a dropped folder and in its subfolders, as pairs of a path and a file. */
async function folderContent(folder, prefix = "") {
  const reader = folder.createReader();
  const nextEntries = () => new Promise((resolve, reject) => reader.readEntries(resolve, reject));
  const content = [];
  for (let entries = await nextEntries(); entries.length; entries = await nextEntries()) {
    for (const entry of entries.filter((each) => !each.name.startsWith("."))) {
      const path = prefix + entry.name;
      if (entry.isDirectory) content.push(...(await folderContent(entry, `${path}/`)));
      else content.push([path, await new Promise((resolve, reject) => entry.file(resolve, reject))]);
    }
  }
  return content;
}

/** The place for one file, such as the holdout. */
class Zone {
  constructor(zone) {
    this.list = zone.querySelector("ul");
    this.note = zone.querySelector(".note");
    this.input = zone.querySelector("input[name]");
    this.input.addEventListener("change", () => {
      if (this.input.files.length) this.add([...this.input.files]);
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
    const folder = [...items].map((item) => item.webkitGetAsEntry()).find((entry) => entry?.isDirectory);
    if (folder) this.dropFolder(folder);
    else if (files.length) this.add([...files]);
  }

  dropFolder(folder) {
    this.note.textContent = `${folder.name} is a folder. Zip it, and drop the zip here.`;
  }

  add([file, ...others]) {
    this.hold([file], others.length ? `This takes one file. Left out: ${names(others)}.` : "");
  }

  hold(files, note = "") {
    this.files = files;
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
      this.takeFolder([...folder.files].map((file) => [file.webkitRelativePath.replace(/^[^/]*\//, ""), file]));
      folder.value = "";
    });
  }

  async dropFolder(folder) {
    this.takeFolder(await folderContent(folder));
  }

  /** A file takes the place of one with its name, and otherwise joins the others. */
  add(files) {
    const graphs = files.filter(isGraph);
    const isWholeFolder = graphs.length && files.some((file) => file.name === "config.json");
    if (isWholeFolder) return this.takeFolder(files.map((file) => [file.name, file]));
    const others = this.files.filter((old) => !files.some((file) => file.name === old.name));
    if (!graphs.length) return this.hold([...others, ...files]);

    // The weights of the model before would be read in silence if their names fit, so they leave with their graph.
    const replaces = this.files.some((old) => this.cameWithGraph.includes(old));
    const removed = others.filter((old) => this.cameWithGraph.includes(old) && !isGraph(old));
    const kept = others.filter((old) => !this.cameWithGraph.includes(old));
    const notes = [];
    if (removed.length) notes.push(`Removed with the model before: ${names(removed)}.`);
    if (replaces && kept.length) notes.push(`Kept: ${names(kept)}. Remove what belongs to the model before.`);
    this.cameWithGraph = files;
    this.hold([...files, ...kept], notes.join(" "));
  }

  /** Take the model from a folder's content, and leave the rest, such as its README and its PyTorch weights. */
  takeFolder(content) {
    const byPath = new Map(content);
    const graphs = [...byPath.keys()].filter((path) => isGraph(byPath.get(path)));
    const usual = ["model.onnx", "onnx/model.onnx"].find((path) => byPath.has(path));
    if (!usual && graphs.length !== 1) {
      const found = graphs.length ? `several models: ${graphs.join(", ")}` : "no .onnx file";
      this.note.textContent = `The folder has ${found}. Choose the model's files themselves.`;
      return;
    }
    const graph = usual ?? graphs[0];
    const besideGraph = graph.slice(0, graph.lastIndexOf("/") + 1);
    const weights = [...byPath.keys()].filter((path) => path.startsWith(graph) && !graphs.includes(path));
    const companions = this.companions.map((name) => (byPath.has(besideGraph + name) ? besideGraph + name : name));
    const files = [graph, ...weights, ...companions].map((path) => byPath.get(path)).filter(Boolean);
    const unused = graphs.filter((path) => path !== graph);
    this.cameWithGraph = files;
    this.hold(files, unused.length ? `Took ${graph}, and not ${unused.join(", ")}.` : "");
  }
}
