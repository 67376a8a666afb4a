"""`load`: from a file to a model."""

from agglo._base.files import PathLike
from agglo.segmentation.model import storage
from agglo.segmentation.model.details import SavedDetails
from agglo.segmentation.model.model import Model


def load(path: PathLike) -> Model:
    """Read the segments that `save` wrote.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    Model
        The model can `predict`, and has the summary, the profile and the rules. The
        file holds no rows, so the model has no `labels`, `recut` or tree.

    Raises
    ------
    ValueError
        If the file is damaged, is not a model, or is from a newer release.

    Notes
    -----
    The file is JSON, and no code in it is ever run. Time is linear in its size.

    Examples
    --------
    >>> import agglo, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     agglo.segment({"spend": [1, 2, 3, 50, 51]}, 2).save(f"{folder}/m.agglo")
    ...     model = load(f"{folder}/m.agglo")
    >>> model.predict({"spend": [60, 0]}).tolist()
    [1, 0]
    """
    saved = storage.read_model(path)
    return Model(saved.record, SavedDetails(saved), saved.names)
