"""`apply`: cluster every image under one setting."""

import pandas as pd

from crowdsweep.catalogue.confidence import rate_objects, teacher_for
from crowdsweep.catalogue.finding import find_catalogue, read_for
from crowdsweep.catalogue.outputs import output_paths, write_outputs
from crowdsweep.catalogue.setting import choose_setting
from crowdsweep.options.apply import ApplyOptions
from crowdsweep.options.keywords import verb
from crowdsweep.store.folder import check_outputs


@verb(ApplyOptions)
def apply(options: ApplyOptions) -> pd.DataFrame:
    """Cluster all the volunteers' images under one setting, as `crowdsweep apply` does.

    The setting is that of `from_sweep`, or is given as in `evaluate`. Files are .csv or .parquet.

    Returns
    -------
    DataFrame
        By default the catalogue: a row for each object.

    Examples
    --------
    >>> result = crowdsweep.sweep(volunteers, experts, shape_weight=1)
    >>> list(crowdsweep.apply(volunteers, from_sweep=result))[:5]
    ['file_rad', 'cluster', 'x', 'y', 'marks']
    >>> list(crowdsweep.apply(volunteers, min_samples=4, epsilon=12, returns="labels"))
    ['file_rad', 'x', 'y', 'user', 'cluster']
    """
    setting = choose_setting(options)
    check_outputs([options.volunteers], output_paths(options), setting.inputs)
    is_rated = options.confidence or options.purity is not None
    teacher = teacher_for(options.from_sweep, setting, options.purity) if is_rated else None

    catalogue = find_catalogue(setting, read_for(setting, options.volunteers, keep_columns=options.keep_columns))
    if teacher:
        catalogue = catalogue.adding(*rate_objects(teacher, catalogue.objects))
        if cut := catalogue.record["confidence"].get("cut"):
            catalogue = catalogue.keeping(catalogue.columns["confidence"] >= cut["confidence"])
    return write_outputs(catalogue, options)
