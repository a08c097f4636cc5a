"""Every operator, reader and writer, at three sizes and on shapes that nothing was tuned to."""

from . import files, models, transforms, trees

CASES = [*files.CASES, *transforms.CASES, *models.CASES, *trees.CASES]
