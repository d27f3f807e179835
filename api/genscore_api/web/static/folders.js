// What a folder holds: as a zip, or as the files of one model.

const LINKS = "A browser follows no links, such as those of a Hugging Face cache: copy the files out first.";

const isGraph = (file) => /\.onnx$/i.test(file.name);
const isHidden = (path) => /(^|\/)\./.test(path);
const names = (files) => files.map((file) => file.name).join(", ");

/** The files in a dropped folder and in its subfolders, as pairs of a path and a file. A subfolder has no file. */
async function folderContent(folder, prefix = "") {
  const reader = folder.createReader();
  const nextEntries = () => new Promise((resolve, reject) => reader.readEntries(resolve, reject));
  let content = [];
  for (let entries = await nextEntries(); entries.length; entries = await nextEntries()) {
    for (const entry of entries.filter((each) => !isHidden(each.name))) {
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

/** The paths of the weight files that a graph names. Each follows the key "location" in protobuf's encoding. */
async function weightPaths(graph) {
  const [key, longestEntry, step] = [new TextEncoder().encode("\n\x08location\x12"), 2048, 2 ** 24];
  const paths = new Set();
  for (let start = 0; start < graph.size; start += step) {
    const bytes = new Uint8Array(await graph.slice(start, start + step + longestEntry).arrayBuffer());
    for (let at = bytes.indexOf(key[0]); at >= 0 && at < step; at = bytes.indexOf(key[0], at + 1)) {
      if (bytes[at + 1] !== key[1] || !key.every((byte, offset) => bytes[at + offset] === byte)) continue;
      const [low, high] = bytes.subarray(at + key.length);
      const [length, from] = low < 128 ? [low, at + key.length + 1] : [(low & 127) + 128 * high, at + key.length + 2];
      const path = new TextDecoder().decode(bytes.subarray(from, from + length));
      paths.add(path.replaceAll("\\", "/").replace(/^\.\//, ""));
    }
  }
  return [...paths];
}

/** The model's `files` among pairs of a path and a file, without all else that lies beside them; and a `note`. */
async function modelAmong(content, companionNames) {
  const byPath = new Map(content.filter(([path, file]) => file && !isHidden(path)));
  const graphs = [...byPath.keys()].filter((path) => isGraph(byPath.get(path)));
  const usual = ["model.onnx", "onnx/model.onnx"].find((path) => byPath.has(path));
  if (!graphs.length) return {files: [], note: `The folder has no .onnx file. ${LINKS}`};
  if (!usual && graphs.length > 1) {
    return {files: [], note: `The folder has several models: ${graphs.join(", ")}. Choose the files of one model.`};
  }
  const graph = usual ?? graphs[0];
  const besideGraph = (path) => byPath.get(graph.slice(0, graph.lastIndexOf("/") + 1) + path);
  // A file in a subfolder is known by its path, as 1_Pooling/config.json is.
  const sentAs = (path, file) => (!file ? [] : file.name === path ? file : new File([file], path));
  const weights = (await weightPaths(byPath.get(graph))).flatMap((path) =>
    besideGraph(path) ? sentAs(path, besideGraph(path)) : (besideGraph(path.split("/").at(-1)) ?? []),
  );
  const companions = companionNames.flatMap((name) => sentAs(name, besideGraph(name) ?? byPath.get(name)));
  const unused = graphs.filter((path) => path !== graph);
  return {
    files: [...new Set([byPath.get(graph), ...weights, ...companions])],
    note: unused.length ? `Took ${graph}, and not ${unused.join(", ")}.` : "",
  };
}
