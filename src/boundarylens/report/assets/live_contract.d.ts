// What explorer/ answers, after data.js has unpacked it.

/** A sample's split, and its index there. */
type Which = [string, number];

/** What can be asked of one model. */
interface Offer {
  canAsk: boolean;
  columns: string[];
  classes: number[];
  hasTriples: boolean;
  /** Each list's name, title and length. */
  shelves: [string, string, number][];
  /** A split is `aligned` if the pair views show its samples. Null `indices` are 0, 1, 2, ... */
  splits: Record<
    string,
    { aligned: boolean; fingerprint: string | null; indices: number[] | null }
  >;
}

interface Offers {
  models: Offer[];
  marks: string;
  zoom: Span;
}

/** An answer that a saved file keeps. With a `title` it is listed, and `patch` shows it again. */
interface Opened {
  action: string;
  request: Record<string, unknown>;
  title?: string;
  patch?: Partial<import("report/state.js").State> & { at: string };
  packed?: string;
}

interface Card {
  html: string;
  sample: Which | null;
  shelf: string;
  position: number;
  mark: string | null;
}

interface ShelfPage extends Record<"total" | "first" | "page" | "pages" | "marked", number> {
  cards: Card[];
}

interface Answer {
  model: string;
  prediction: [number, string];
  /** A class, its name and its probability. */
  leading: [number, string, number][];
}

interface Form {
  text?: string;
  fields?: { name: string; value: string; options: string[] | null }[];
  leftOut?: number;
}

interface SampleAnswer {
  title: string;
  card: Card;
  form?: Form | null;
  answers?: Answer[];
}

interface EditAnswer {
  answers: Answer[];
  edits: { text: string | null; cells: Record<string, string>; columns: string[] | null };
  /** Of the sample, and of its edit. */
  places?: (number | null)[][];
  regions?: Pick<Overview, "labels" | "strength">;
}

interface WhyAnswer {
  findings: string[];
  neighbors: { name: string; cards: Card[] }[];
  figure?: string;
}

interface PlaneAnswer {
  plane: Plane;
  /** The ends of the whole plane's two axes. */
  whole: [Span, Span];
  window: number[];
  notes: string[];
  isFinal: boolean;
}

/** More of the report's own views. Its entries count from the start of its own `texts`. */
interface Fragment extends Pick<Report["catalog"], "texts" | "rests"> {
  overview?: Overview;
  pair?: Pair;
  sources?: Model["sources"];
  triple?: Triple;
}
