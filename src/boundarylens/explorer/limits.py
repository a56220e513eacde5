"""The limits on a request. docs/explore.md states them."""

BODY_BYTES = 256 * 1024
SECONDS = 120
AT_ONCE = 16  # requests, of all the tabs together
TEXT_CHARACTERS = 20_000
QUERY_CHARACTERS = 200
COLUMNS = 1000  # that can be edited or chosen
PAGE = 24  # samples
EXPORTED_ROWS = 1_000_000
PLANE_RESOLUTION = 257
CLOSEST, FARTHEST = 1 / 4096, 4.0  # a zoomed plane's side, as a share of the whole one's
