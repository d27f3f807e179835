"""Made-up objects, and the boxes of made-up detectors."""

import numpy as np

from genscore.metrics.boxes import BOX, OBJECT, ByPicture

OBJECTS_OF_A_PICTURE = 7


def shares_of(classes):
    """The commonest class has as many times the objects of the rarest as there are classes."""
    shares = 1 / np.arange(1, classes + 1)
    return shares / shares.sum()


def by_picture(pictures, records, count):
    return ByPicture(np.bincount(pictures, minlength=count), records[pictures.argsort(kind="stable")])


def objects_in(count, classes, random):
    """Some pictures are empty and a few are full. Most objects have their picture's own class, and 1% are crowds."""
    pictures = np.arange(count).repeat(random.geometric(1 / (1 + OBJECTS_OF_A_PICTURE), count) - 1)
    own, any_class = (random.choice(classes, size, p=shares_of(classes)) for size in (count, len(pictures)))
    objects = np.empty(len(pictures), OBJECT)
    objects["class"] = np.where(random.random(len(pictures)) < 0.6, own[pictures], any_class)
    objects["is_crowd"] = random.random(len(pictures)) < 0.01
    objects["bbox"] = random.uniform([0, 0, 20, 20], [500, 350, 140, 130], (len(pictures), 4))
    return by_picture(pictures, objects, count)


def boxes_for(objects, classes, difficulty, false_alarms, random):
    """A picture's `difficulty` loses objects, shifts boxes and lowers scores. `false_alarms` is their mean number."""
    count, pictures = len(objects.per_row), objects.rows()
    is_found = random.random(len(pictures)) > 0.1 * difficulty[pictures]
    found, pictures = objects.records[is_found], pictures[is_found]
    starts, lengths = found["bbox"][:, :2], found["bbox"][:, 2:]
    errors = random.normal(0, 0.06, (len(found), 4)) * difficulty[pictures, None] * np.tile(lengths, 2)
    hits = np.empty(len(found), BOX)
    hits["class"], hits["corners"] = found["class"], np.hstack([starts, starts + lengths]) + errors
    hits["corners"][:, 2:] = np.maximum(hits["corners"][:, 2:], hits["corners"][:, :2] + 1)
    hits["score"] = random.beta(4, 1 + difficulty[pictures])

    stray = np.arange(count).repeat(random.poisson(false_alarms * difficulty / difficulty.mean()))
    others = np.empty(len(stray), BOX)
    corners = random.uniform([0, 0, 20, 20], [500, 350, 140, 130], (len(stray), 4))
    corners[:, 2:] += corners[:, :2]
    others["class"], others["corners"] = random.choice(classes, len(stray), p=shares_of(classes)), corners
    others["score"] = random.beta(1.2, 2.5, len(stray))
    return by_picture(np.append(pictures, stray), np.append(hits, others), count)
