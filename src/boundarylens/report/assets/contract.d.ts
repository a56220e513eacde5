// What report/payload.py sends, after data.js has unpacked its arrays. Version 2.

/// <reference types="d3" />

type Numbers = Float32Array | Uint8Array | Uint16Array | Uint32Array;
type Span = [number, number];
type View = "neighbors" | "exact" | "decision";

interface Grid {
  x: Span;
  y: Span;
  size: number;
}
interface Interval {
  value: number;
  low: number;
  high: number;
}

/** A cell is 128 if samples support it, plus how sure the second class is, in 128 steps. */
interface Projection {
  x: Numbers;
  y: Numbers;
  grid?: Grid;
  cells?: Numbers;
  /** The samples lie on a line, so y only sets the two labels apart. */
  inLanes: boolean;
  fidelity?: number;
  oneColor?: number;
}

interface Frame {
  prediction: Numbers;
  recall: Span;
  decision: Projection;
  neighbors?: Projection;
  exact?: Projection;
  /** The logit gap toward the second class, where there is no exact view to give a distance. */
  gap?: Numbers;
}

interface PairSplit {
  total: number;
  index: Numbers;
  second: Numbers;
  entry: Numbers;
  frames: Frame[];
}

interface Measures {
  eigenvalues: Numbers;
  spectrum: {
    explained_variance: number[];
    rank: number | null;
    effective_rank: number;
    first_component_accuracy: number;
  };
  complexity: Record<string, number | Span>;
}

interface Pair {
  classes: Span;
  followed: boolean;
  /** The two probabilities at which the decision space's boundary ends. */
  boundary: Span;
  splits: Record<string, PairSplit>;
  measures: Measures[];
}
/** The cells of a confusion matrix that are not zero, and the number of samples of each class. */
type Confusion = Record<"label" | "prediction" | "count" | "totals", Numbers>;

/** What a view is of; report/markup.py has its twin. */
interface Scope {
  models?: number[];
  split?: string;
  pair?: number[];
  last?: boolean;
  wholeRun?: boolean;
  epoch?: number;
  quiet?: boolean;
  words?: boolean;
}

interface Checkpoint {
  epoch: number;
  label: string;
  milestone: boolean;
  test_accuracy: number | null;
}
interface Triple {
  classes: number[];
  total: number;
  labels: Numbers;
  axes: Numbers[];
}

interface Sample {
  index: number;
  label: string;
  prediction: string;
  distance: number | null;
  logit_gap: number | null;
  entry: number;
  correct_from?: number | null;
}

interface Forecast {
  epoch: number | null;
  value: number | null;
  low: number;
  high: number;
  pairs: Span[];
  training: number[];
  confusion: number[];
}

/** A feature map, or without `features` a data map. */
interface Overview
  extends Record<"x" | "y" | "index" | "entry" | "label" | "prediction" | "rival", Numbers> {
  features: string[] | null;
  categories: (string[] | null)[];
  split: string;
  fidelity: number;
  /** The fidelity of a map of one colour. */
  oneColor: number;
  /** For an axis that is stretched for a long tail, and so counts cells: places and their texts. */
  marks: ([number, string][] | null)[];
  notes: string[];
  edges: { x: Span; y: Span };
  columns: number;
  labels: Numbers;
  /** How much of its class's colour each cell has, in percent. */
  strength: Numbers;
  /** A class, and the x and y at which to write its name. */
  names: number[][];
  gap: Numbers | null;
  nearness: Numbers | null;
}

interface Model {
  name: string;
  classNames: string[];
  facts: Record<string, string>;
  isLabelled: boolean;
  splitTitles: Record<string, string>;
  matrixClasses: number[];
  /** For each checkpoint, by split. */
  confusions: Record<string, Confusion>[];
  /** By split: the index, row and file of samples whose index does not say where they are. */
  sources: Record<string, [number, number, string | null][]>;
  checkpoints: Checkpoint[];
  pairs: Pair[];
  triples: Triple[];
  hard: Record<string, Sample[]>;
  forecasts: Forecast[];
  overviews: Overview[];
}

interface Regions {
  title: string;
  queries: number;
  audit: string;
  labels: Numbers;
  confidence?: Numbers;
  disputed?: Numbers;
}

interface Plane {
  kind: string;
  classNames: string[];
  grid: Grid;
  anchors: Span[];
  anchorLabels: number[] | null;
  mislabeled: boolean[];
  maps: Regions[];
  /** The anchors as RGB images, as texts with notes on their blends, or else as rows. */
  side?: number;
  pixels?: Numbers[];
  texts?: string[];
  notes?: string[];
  columns?: string[];
  rows?: (number | string)[][];
}

interface Score extends Interval {
  name: string;
  /** Of some of the samples only. */
  isPart: boolean;
  values: number[];
  facts: Record<string, string>;
}

interface Measure
  extends Record<"name" | "title" | "description" | "unit" | "over" | "centre", string> {
  scores: Score[];
}

/** One class against the rest; questions/threshold/curve.py says what `counts` are. */
interface ThresholdCurve {
  index: number;
  name: string;
  thresholds: number[];
  /** Each threshold as `load_model` takes it, for a model of two classes. */
  settings: number[] | null;
  counts: Numbers;
  /** A mean probability, the class's share there, and the ends of its interval. */
  calibration: number[][];
  /** How many of the thresholds each cell of the first feature map reaches. */
  map: { columns: number; levels: Numbers } | null;
}

interface Thresholds {
  split: string;
  threshold: number | null;
  isBinary: boolean;
  needsLogits: boolean;
  curves: ThresholdCurve[];
}

interface Report {
  version: number;
  colors: string[];
  catalog: {
    side: number;
    columns: number;
    pictures: number;
    texts: string[];
    /** For an entry whose text goes on: how much more there is, and that rest. */
    rests: Record<number, [string, string]>;
  };
  models: Model[];
  /** For each model, if any has scores. */
  thresholds?: (Thresholds | null)[];
  planes: Plane[];
  measures: Measure[];
  comparison: {
    names: string[];
    matrix: number[][];
    low: number[][];
    high: number[][];
    protocol: string;
  } | null;
  differences: (Interval & Record<"measure" | "model" | "minus", string> & { real: boolean })[];
  provenance: Record<string, string>;
  exportColumns: string[];
  /** How many of a pair's hardest samples are sure to be drawn. */
  hardest: number;
  rankedPairs: number;
}
