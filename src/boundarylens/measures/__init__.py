"""The scores of one model. `analyze`, studies, the command line and the report read this list."""

from boundarylens.measures import boundary_distance, fragmentation, ray_margin

MEASURES = {
    each.name: each
    for each in (fragmentation.MEASURE, boundary_distance.MEASURE, ray_margin.MEASURE)
}
