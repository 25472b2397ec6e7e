// Packs many files into one uncompressed zip, with the same bytes as edgeweb/sdk/sample_files.py writes.
// The zip refers to the files on disk, so it takes little memory.

import { problem } from "./api.js";
import { read } from "./upload.js";

// A worker reads tables and arrays differently inside a zip, so files without a folder have a higher limit.
const [MOST_LOOSE, MOST_WITHOUT_FOLDER] = [200, 2000];
// More would need the zip64 format.
const [MOST_MEMBERS, MOST_BYTES] = [0xffff, 2 ** 32 - 1];
const BLOCK_BYTES = 8 * 1024 * 1024;
const FILES_AT_ONCE = 16;
const CRC_TABLE = Int32Array.from({ length: 256 }, (_, crc) => {
  for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  return crc;
});

/** Resolves to the files, or to one zip of them if they are many. It has their folder's name, or else `otherwise`. */
export async function packed(files, otherwise, { signal, onProgress }) {
  const most = files.some(({ name }) => name.includes("/")) ? MOST_LOOSE : MOST_WITHOUT_FOLDER;
  if (files.length <= most || new Set(files.map(({ name }) => name)).size < files.length) return files;
  const names = files.map(({ name }) => new TextEncoder().encode(name));
  const size = files.reduce((sum, file, index) => sum + file.size + 76 + 2 * names[index].length, 22);
  if (files.length > MOST_MEMBERS || size > MOST_BYTES) {
    const cause = "A browser can pack at most 65,535 files and 4 GB.";
    throw problem("too-many-files", "request", cause, "Zip the folder yourself, or use the command line.");
  }
  const checksums = [];
  for (let at = 0; at < files.length; at += FILES_AT_ONCE) {
    signal.throwIfAborted();
    onProgress("Packing", at / files.length);
    checksums.push(...(await Promise.all(files.slice(at, at + FILES_AT_ONCE).map(crc32))));
  }
  const folders = new Set(files.map(({ name }) => name.split("/")[0]));
  return [new File(partsOf(files, names, checksums), `${folders.size === 1 ? [...folders][0] : otherwise}.zip`)];
}

function partsOf(files, names, checksums) {
  const [members, index] = [[], []];
  let [offset, indexSize] = [0, 0];
  files.forEach((file, number) => {
    const name = names[number];
    const utf8 = name.length === file.name.length ? 0 : 0x800;
    // The version needed, flags, no compression, midnight on 1 January 1980, checksum, sizes, and no extra field.
    const facts = [...short(20, utf8, 0, 0, 33), ...long(checksums[number], file.size, file.size), ...short(name.length, 0)];
    members.push(Uint8Array.of(...long(0x04034b50), ...facts, ...name), file);
    // Made on Unix, with no comment, and with the permissions 0600.
    index.push(Uint8Array.of(...long(0x02014b50), 20, 3, ...facts, ...short(0, 0, 0), ...long(0o600 << 16, offset), ...name));
    offset += members.at(-2).length + file.size;
    indexSize += index.at(-1).length;
  });
  const end = [...long(0x06054b50), ...short(0, 0, files.length, files.length), ...long(indexSize, offset), ...short(0)];
  return [...members, ...index, Uint8Array.from(end)];
}

const short = (...values) => values.flatMap((value) => [value & 255, (value >>> 8) & 255]);
const long = (...values) => values.flatMap((value) => short(value, value >>> 16));

async function crc32(file) {
  let crc = -1;
  for (let offset = 0; offset < file.size; offset += BLOCK_BYTES) {
    const bytes = new Uint8Array(await read(file, offset, BLOCK_BYTES));
    for (let at = 0; at < bytes.length; at++) crc = (crc >>> 8) ^ CRC_TABLE[(crc ^ bytes[at]) & 255];
  }
  return ~crc;
}
