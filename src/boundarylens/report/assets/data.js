// Unpacks the page's data. contract.d.ts describes it.

const VERSION = 2;
const ARRAYS = {
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  float32: Float32Array,
};

/** @param {string} id */
function embeddedBytes(id) {
  const text = atob(document.getElementById(id)?.textContent ?? "");
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  return bytes;
}

/** @returns {Promise<Report>} */
async function unpack() {
  const stream = new Blob([embeddedBytes("data")]).stream();
  const buffer = await new Response(
    stream.pipeThrough(new DecompressionStream("gzip")),
  ).arrayBuffer();
  const length = new DataView(buffer).getUint32(0, true);
  const report = JSON.parse(
    new TextDecoder().decode(new Uint8Array(buffer, 4, length)),
    (_, value) => {
      if (!value?.$array) return value;
      const Type = ARRAYS[/** @type {keyof ARRAYS} */ (value.$array)];
      const stored = new Type(buffer, 4 + length + value.offset, value.length);
      if (value.step === undefined) return stored;
      const floats = new Float32Array(stored.length);
      for (let i = 0; i < floats.length; i++) floats[i] = value.low + value.step * stored[i];
      return floats;
    },
  );
  if (report.version !== VERSION)
    throw new Error(`This page cannot read data of version ${report.version}`);
  return report;
}

export const report = await unpack();

const sheetUrl = URL.createObjectURL(new Blob([embeddedBytes("sheet")], { type: "image/webp" }));
if (report.catalog.pictures)
  document.documentElement.style.setProperty("--sheet", `url(${sheetUrl})`);
