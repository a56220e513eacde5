// What the live form adds to the report's own views. In a file these do nothing.

export const hooks = {
  isLive: false,
  /**
   * A sample on the map was clicked.
   * @type {(which: Which) => void}
   */
  choose: () => {},
  /** @type {(pair: number[]) => boolean} */
  canFetch: () => false,
  /**
   * A sample's card was made. One that is `inPairs` is among those that the pair views show.
   * @type {(card: HTMLElement, which: Which, facts: {inPairs: boolean, hasInput: boolean}) => void}
   */
  card: () => {},
};
