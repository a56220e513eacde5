// Rebuilds the report's copy of d3 from the few modules that it uses.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";

const MODULES =
  "array color format interpolate scale dispatch selection drag ease timer transition zoom";
const TARGET = "src/boundarylens/report/assets/vendor";

const read = (name, file) => readFileSync(`node_modules/d3-${name}/${file}`, "utf8");
const names = MODULES.split(" ");
mkdirSync(TARGET, { recursive: true });
writeFileSync(
  `${TARGET}/d3.min.js`,
  names.map((name) => read(name, `dist/d3-${name}.min.js`)).join(""),
);
writeFileSync(
  `${TARGET}/LICENSE`,
  names.map((name) => `d3-${name}\n\n${read(name, "LICENSE")}`).join("\n"),
);
