// Unpacks the page's data. contract.d.ts describes it.

const VERSION = 2;
const ARRAYS = {
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  float32: Float32Array,
};

/** @param {string} id */
const embedded = (id) => document.getElementById(id)?.textContent ?? "";

/** @param {string} base64 */
function bytesOf(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

/** @param {string} packed by report/packing.py */
export async function unpacked(packed) {
  const stream = new Blob([bytesOf(packed)]).stream();
  const buffer = await new Response(
    stream.pipeThrough(new DecompressionStream("gzip")),
  ).arrayBuffer();
  const length = new DataView(buffer).getUint32(0, true);
  return JSON.parse(new TextDecoder().decode(new Uint8Array(buffer, 4, length)), (_, value) => {
    if (!value?.$array) return value;
    const Type = ARRAYS[/** @type {keyof ARRAYS} */ (value.$array)];
    const stored = new Type(buffer, 4 + length + value.offset, value.length);
    if (value.step === undefined) return stored;
    const floats = new Float32Array(stored.length);
    for (let i = 0; i < floats.length; i++) floats[i] = value.low + value.step * stored[i];
    return floats;
  });
}

/** @type {Report} */
export const report = await unpacked(embedded("data"));
if (report.version !== VERSION)
  throw new Error(`This page cannot read data of version ${report.version}`);

const sheetUrl = URL.createObjectURL(
  new Blob([bytesOf(embedded("sheet"))], { type: "image/webp" }),
);
if (report.catalog.pictures)
  document.documentElement.style.setProperty("--sheet", `url(${sheetUrl})`);
