"""`apply`: cluster every image under one setting."""

import pandas as pd

from crowdsweep.catalogue.catalogue import find_catalogue
from crowdsweep.catalogue.confidence import teacher_for, with_confidence, with_rater
from crowdsweep.catalogue.corrections import Corrections, correct, files_of
from crowdsweep.catalogue.doubtful import require_no_verdicts
from crowdsweep.catalogue.outputs import output_paths, write_outputs
from crowdsweep.catalogue.setting import choose_setting
from crowdsweep.catalogue.votes import with_votes_and_fields
from crowdsweep.options.apply import ApplyOptions
from crowdsweep.options.keywords import verb
from crowdsweep.reading.study import read_volunteers
from crowdsweep.store.overwriting import check_outputs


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
    check_outputs([options.volunteers, *files_of(options.corrections)], output_paths(options), setting.inputs)
    if options.doubtful is not None:
        require_no_verdicts(options.doubtful)
    corrections = None if options.corrections is None else Corrections.read(options.corrections, setting.reading)
    is_rated = options.confidence or options.purity is not None
    teacher = teacher_for(options.from_sweep, setting, options.purity) if is_rated else None

    carried = [*dict.fromkeys((*options.field, *options.vote, *options.image_vote))]
    table = read_volunteers(
        options.volunteers,
        setting.reading,
        inherited=setting.inherited,
        carried=carried,
        keep_columns=options.keep_columns,
    )
    catalogue = find_catalogue(setting, table)
    if teacher:
        catalogue = with_confidence(catalogue, teacher)
    if options.doubtful is not None or options.returns == "doubtful":
        catalogue = with_rater(catalogue, options.from_sweep)
    if corrections:
        catalogue = correct(catalogue, corrections)
    if carried:
        catalogue = with_votes_and_fields(catalogue, options)
    return write_outputs(catalogue, options)
