"""A catalogue as GeoJSON, in the table's own coordinates."""

from typing import TYPE_CHECKING, Any

from crowdsweep_common.shapes.shape import Geometry, Shape

if TYPE_CHECKING:
    import pandas as pd


def rows_and_geometry(catalogue: "pd.DataFrame", shape: Shape) -> tuple[list[dict[Any, Any]], Geometry]:
    """Each row as JSON holds it, without the text of its geometry; and that geometry."""
    cells = [catalogue[name].to_numpy(object if shape.is_text else float) for name in shape.columns]
    geometry = shape.build(cells).geometry
    rest = catalogue.drop(columns=list(shape.columns) if shape.is_text else [])
    return rest.astype(object).where(rest.notna(), None).to_dict("records"), geometry


def as_geojson(catalogue: "pd.DataFrame", shape: Shape) -> dict[str, Any]:
    """The columns are each feature's properties, with the two that QuPath reads."""
    rows, geometry = rows_and_geometry(catalogue, shape)
    features = []
    for row, drawn in zip(rows, shape.as_geojson(geometry), strict=True):
        properties = row | {"objectType": "annotation"}
        if "class" in row:
            properties["classification"] = {"name": row["class"]}
        features.append({"type": "Feature", "geometry": drawn, "properties": properties})
    return {"type": "FeatureCollection", "features": features}
