// Separates a model's files from the samples dropped with it. It reads only each file's first bytes, and a zip's index.

const HEAD_BYTES = 16;
const TEXT_HEAD_BYTES = 1024;
const ZIP_INDEX_BYTES = 2 * 1024 * 1024; // Enough for some 20,000 names.
const MODEL = /\.(onnx|tflite|pte|gguf|pt2?|pth|keras|h5|hdf5|pb)(\.(gz|bz2|xz))?$/i;
const IN_A_MODEL = /(^|\/)(data\.pkl|archive_format|serialized_exported_program\.json|model\.weights\.\w+)$|\.(onnx_)?data$/i;
const HUB_WEIGHTS = /(^|\/)(pytorch_)?model[\w-]*\.(safetensors|bin)$/;
const OF_A_HUB_MODEL = /^((\d+_Pooling\/)?[^/]*(config|tokenizer|tokens|tokens_map|modules|normalizer|index)\.json|(vocab|merges)\.\w+|[^/]*\.(jinja|model|tiktoken)|README\.md|edgeweb-origin\.json)$/;
const SAMPLE = /\.(np[yz]|a?png|jpe?g|jfif|tiff?|gif|webp|bmp|avif|jp2|p[bgpn]m|qoi|hei[cf]|wav|flac)$|(^|\/)(in|out)put_\d+\.pb$/i;
const INPUT_LIST = /input_list[^/]*\.txt$/i;
const RAW = /\.raw$/i;
const SAMPLE_START = /^(\x93NUMPY|\x89PNG|\xff\xd8\xff|GIF8[79]a|RIFF[^]{4}(WEBP|WAVE)|fLaC)/;
const TAR = /\.(tar(\.(gz|bz2|xz))?|tgz|tbz2|txz)$/i;
const UNUSED = /(^|\/)(\.DS_Store|\._.*|Thumbs\.db|LICEN[CS]E|README)$|\.(md|txt|json|ya?ml|[ct]sv|names|py|ipynb|log|pdf)$/i;
const ROLES_BY_NAME = { calibration: /calib/i, inputs: /input/i, expected: /expect|golden|output|reference/i };
const TEXT = /\.(txt|[ct]sv|json|names)$/i;
const CLASS_NAMES = /classes|class.?(names|index|map)|label.?map|synset|vocab|\.names$/i;
const LABELS = /(^|[^a-z])(labels?|annotations?|instances|ground.?truth|transcript(ion)?s?)([^a-z]|$)/i;
const FOLDER_OF_LABELS = /(^|\/)(labels|masks|annotations)\//i;
const MASKS = /^masks\.zip$/i;
// Matches what labels have and class names do not: a file name, a line that is only a number, or COCO's JSON.
const LABEL_TEXT = /\.[a-z]\w{2,3}["\s,;]|^\s*\d+\s*$|^\s*\{/im;

/** Resolves to each file's role: "model", the name of a field of samples, or "" for one to leave out. */
export async function rolesOf(files) {
  const kinds = await Promise.all(files.map(kindOf));
  const hasModel = kinds.includes("model");
  const isAllUnused = kinds.every((kind) => kind === "unused");
  const savedModel = files.find(({ name }) => name.endsWith("/saved_model.pb"))?.name.replace(/[^/]*$/, "");
  const hubModel = files.find(({ name }) => HUB_WEIGHTS.test(name))?.name.replace(/[^/]*$/, "");
  const hasConfig = files.some(({ name }) => name === `${hubModel}config.json`);
  return files.map(({ name }, index) => {
    const kind = kinds[index];
    if (hasConfig && name.startsWith(hubModel) && OF_A_HUB_MODEL.test(name.slice(hubModel.length))) return "model";
    if (savedModel && name.startsWith(savedModel)) return "model";
    // Models are often published with a file of labels, which is of no use without samples.
    if (kind === "labels" || kind === "class_names") return hasModel && !kinds.includes("samples") ? "" : kind;
    // With nothing else in the drop, the server says why it is no model.
    if (kind === "unused") return isAllUnused ? "model" : "";
    const isSample = kind === "samples" || (kind === "archive" && hasModel && !/weight|variable/i.test(name));
    return isSample ? roleOfSample(name) : "model";
  });
}

function roleOfSample(path) {
  // Inside a folder, the name of an image or of its class says nothing of its role.
  const name = /\.(np[yz]|pb|zip)$/i.test(path) ? path : path.split("/")[0];
  if (FOLDER_OF_LABELS.test(path) || MASKS.test(path) || (/\.(npy|zip)$/i.test(name) && LABELS.test(name))) return "labels";
  if (/(^|\/)calib[^/]*\//i.test(path)) return "calibration";
  return Object.keys(ROLES_BY_NAME).find((role) => ROLES_BY_NAME[role].test(name)) ?? "inputs";
}

async function kindOfText(file) {
  const name = file.name.split("/").pop();
  if (INPUT_LIST.test(name)) return "samples";
  if (CLASS_NAMES.test(name)) return "class_names";
  if (FOLDER_OF_LABELS.test(file.name)) return "labels";
  if (!LABELS.test(name)) return "unused";
  if (!/labels?/i.test(name)) return "labels";
  // labels.txt is as often the names of the classes as the class of each sample.
  return LABEL_TEXT.test(asLatin1(await bytesOf(file.slice(0, TEXT_HEAD_BYTES)))) ? "labels" : "class_names";
}

async function kindOf(file) {
  if (UNUSED.test(file.name)) return TEXT.test(file.name) ? kindOfText(file) : "unused";
  if (SAMPLE.test(file.name) || RAW.test(file.name)) return "samples";
  if (MODEL.test(file.name)) return "model";
  if (TAR.test(file.name)) return "archive";
  const head = asLatin1(await bytesOf(file.slice(0, HEAD_BYTES)));
  if (!head.startsWith("PK\x03\x04")) return SAMPLE_START.test(head) ? "samples" : "weights";
  const names = namesInZip(await bytesOf(file.slice(-ZIP_INDEX_BYTES)));
  if (names.some((name) => MODEL.test(name) || IN_A_MODEL.test(name))) return "model";
  return names.some((name) => SAMPLE.test(name) || INPUT_LIST.test(name)) || LABELS.test(file.name) ? "samples" : "weights";
}

// Uploading says so if a file cannot be read.
const bytesOf = async (blob) => new Uint8Array(await blob.arrayBuffer().catch(() => 0));
const asLatin1 = (bytes) => Array.from(bytes, (byte) => String.fromCharCode(byte)).join("");

/** Each entry of a zip's index has the length of its name at byte 28, and the name at byte 46. */
function namesInZip(tail) {
  const text = asLatin1(tail);
  return [...text.matchAll(/PK\x01\x02/g)].map(({ index }) => text.substr(index + 46, tail[index + 28] + 256 * tail[index + 29]));
}
