// Saving what came as HTML: a picture as PNG, and a packed table as CSV. A result's own page has
// this script alone, so it imports nothing.

/**
 * @param {Blob} blob
 * @param {string} name
 */
export function download(blob, name) {
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 10000);
}

/** @param {() => void} onclick */
export const saveButton = (onclick) =>
  Object.assign(document.createElement("button"), {
    type: "button",
    className: "save",
    textContent: "PNG",
    ariaLabel: "Save this view as PNG",
    onclick,
  });

/** @param {Element} figure Of its two pictures, that of the page's theme is saved. */
function savePicture(figure) {
  const picture = [...figure.querySelectorAll("img")].find((each) => each.checkVisibility());
  if (!picture) return;
  const sheet = new OffscreenCanvas(picture.naturalWidth, picture.naturalHeight);
  sheet.getContext("2d")?.drawImage(picture, 0, 0);
  const name = `${figure.closest("[id]")?.id ?? "figure"}.png`;
  sheet.convertToBlob().then((blob) => download(blob, name));
}

/** @param {HTMLAnchorElement} link */
async function saveUnpacked(link) {
  const bytes = Uint8Array.from(atob(link.href.split(",")[1]), (each) => each.charCodeAt(0));
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const table = new Response(stream, { headers: { "content-type": "text/csv" } });
  download(await table.blob(), link.download.replace(/\.gz$/, ""));
}

/** @param {ParentNode} within */
export function addPictureButtons(within) {
  for (const figure of within.querySelectorAll("figure:has(.on-light)"))
    figure.append(saveButton(() => savePicture(figure)));
}

addPictureButtons(document);

addEventListener("click", (event) => {
  const link = event.target;
  if (!(link instanceof HTMLAnchorElement && link.download.endsWith(".csv.gz"))) return;
  event.preventDefault();
  saveUnpacked(link);
});
