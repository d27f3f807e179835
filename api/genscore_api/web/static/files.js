// The files of the form. A file that the service holds already has a digest, and is `gone` once it has expired.

const isGraph = (file) => /\.onnx$/i.test(file.name);
const names = (files) => files.map((file) => file.name).join(", ");

/** The files in a dropped folder and in its subfolders, as pairs of a path and a file. A subfolder has no file. */
async function folderContent(folder, prefix = "") {
  const reader = folder.createReader();
  const nextEntries = () => new Promise((resolve, reject) => reader.readEntries(resolve, reject));
  let content = [];
  for (let entries = await nextEntries(); entries.length; entries = await nextEntries()) {
    for (const entry of entries.filter((each) => !each.name.startsWith("."))) {
      const path = prefix + entry.name;
      if (entry.isDirectory) content = content.concat([[`${path}/`]], await folderContent(entry, `${path}/`));
      else content.push([path, await new Promise((resolve, reject) => entry.file(resolve, reject))]);
    }
  }
  return content;
}

const CRC_TABLE = Int32Array.from({length: 256}, (_, value) => {
  for (let bit = 0; bit < 8; bit++) value = value & 1 ? 0xedb88320 ^ (value >>> 1) : value >>> 1;
  return value;
});

async function crc32(file) {
  const reader = file.stream().getReader();
  let crc = -1;
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const bytes = read.value;
    for (let at = 0; at < bytes.length; at++) crc = CRC_TABLE[(crc ^ bytes[at]) & 255] ^ (crc >>> 8);
  }
  return ~crc;
}

/** A zip without compression, whose bytes stay on disk until they are sent. Null if it would need 64-bit fields. */
async function zipOf(content, zipName) {
  const [short, long] = [Uint16Array, Uint32Array].map((type) => (...values) => type.of(...values));
  const [version, namesAreUtf8, firstDayOf1980] = [20, 0x800, 0x21];
  const members = [];
  const directory = [];
  let offset = 0;
  if (content.length >= 0xffff) return null;
  for (const [path, file = new Blob()] of content.sort(([one], [other]) => (one < other ? -1 : 1))) {
    const name = new TextEncoder().encode(path);
    const description = [
      short(version, namesAreUtf8, 0, 0, firstDayOf1980),
      long(await crc32(file), file.size, file.size),
      short(name.length, 0),
    ];
    const member = new Blob([long(0x04034b50), ...description, name, file]);
    members.push(member);
    directory.push(long(0x02014b50), short(version), ...description, short(0, 0, 0), long(0, offset), name);
    offset += member.size;
    if (offset >= 0xffffffff) return null;
  }
  const index = new Blob(directory);
  const end = [long(0x06054b50), short(0, 0, content.length, content.length), long(index.size, offset), short(0)];
  return new File([...members, index, ...end], zipName);
}

/** The model's `files` in a folder's content, without such as its README and PyTorch weights; and a `note` to show. */
function modelAmong(content, companionNames) {
  const byPath = new Map(content);
  const graphs = [...byPath.keys()].filter((path) => isGraph(byPath.get(path)));
  const usual = ["model.onnx", "onnx/model.onnx"].find((path) => byPath.has(path));
  if (!usual && graphs.length !== 1) {
    const found = graphs.length ? `several models: ${graphs.join(", ")}` : "no .onnx file";
    return {note: `The folder has ${found}. Choose the files of one model.`};
  }
  const graph = usual ?? graphs[0];
  const besideGraph = graph.slice(0, graph.lastIndexOf("/") + 1);
  const weights = [...byPath.keys()].filter((path) => path.startsWith(graph) && !graphs.includes(path));
  const companions = companionNames.flatMap((name) => {
    const file = byPath.get(besideGraph + name) ?? byPath.get(name);
    if (!file) return [];
    return file.name === name ? file : new File([file], name); // 1_Pooling/config.json is known by its folder
  });
  const unused = graphs.filter((path) => path !== graph);
  return {
    files: [graph, ...weights].map((path) => byPath.get(path)).concat(companions),
    note: unused.length ? `Took ${graph}, and not ${unused.join(", ")}.` : "",
  };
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

  /** A folder of parts or of pictures is sent as its zip. Until that is made, the form has no file here to send. */
  async dropFolder(folder) {
    this.hold([], `Reading ${folder.name}…`);
    const waiting = this.files;
    const zip = await folderContent(folder, `${folder.name}/`)
      .then((content) => zipOf(content, `${folder.name}.zip`))
      .catch(() => null);
    if (this.files !== waiting) return; // something else was dropped meanwhile
    if (zip) this.hold([zip]);
    else this.hold([], `${folder.name} is too large, or cannot be read. Zip it, and drop the zip here.`);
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
    this.takeFolder((await folderContent(folder)).filter(([, file]) => file));
  }

  /** A folder takes the place of all that was there. */
  takeFolder(content) {
    const {files, note} = modelAmong(content, this.companions);
    if (files) this.cameWithGraph = files;
    this.hold(files ?? this.files, note);
  }

  add(chosen) {
    const isAllOfAFolder = chosen.some(isGraph) && chosen.some((file) => file.name === "config.json");
    if (!isAllOfAFolder) return this.join(chosen, []);
    const {files, note} = modelAmong(chosen.map((file) => [file.name, file]), this.companions);
    if (!files) return this.hold(this.files, note);
    const leftOut = chosen.filter((file) => !files.includes(file));
    this.join(files, leftOut.length ? [`Left out: ${names(leftOut)}.`] : []);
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
    this.hold([...files, ...kept], notes.join(" "));
  }
}
