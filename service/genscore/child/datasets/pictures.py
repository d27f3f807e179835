"""Open pictures and masks, turned as the library that their layout comes from would turn them.

`datasets` and transformers apply a photo's EXIF orientation, while Pillow and torchvision do not. A photo with a mask
or with boxes must lie as it did when those were drawn.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from PIL import ExifTags, Image, ImageOps

from genscore.child.datasets import images, objects
from genscore.child.datasets.blocks import Block, Contents, Wanted
from genscore.child.datasets.file import DatasetFile
from genscore.child.datasets.interface import Column
from genscore.child.datasets.media import MediaFiles, named_cells
from genscore.child.datasets.roles import Roles
from genscore.errors import private

_UPRIGHT = 1
_ON_ITS_SIDE = (5, 6, 7, 8)
_Cell = tuple[str, object]
"""How refusals speak of a file, and the cell that holds it or leads to it."""


class Pictures:
    def __init__(self, file: DatasetFile, contents: Contents, media: MediaFiles) -> None:
        self._file, self._contents, self._media = file, contents, media
        self._partners: dict[str, Column] = {}
        """The column of masks by the name of the column of photos, and then the other way round."""
        roles = Roles(file, contents) if media.firsts else None
        if roles and roles.image and roles.label.holds == "images":
            self._partners = {roles.image.name: roles.label, roles.label.name: roles.image}
        self._has_boxes = objects.are_among(contents.columns)
        if roles and roles.image and self._has_boxes:
            self._refuse_missing(roles.image)

    def first(self, column: Column) -> tuple[str, Image.Image]:
        name, content = self._media.firsts[column.name]
        return name, self._opened((name, content))

    def described(self, column: Column) -> Column:
        """With the shape that its first picture has once it is turned."""
        if column.holds != "images":
            return column
        partner = self._partners.get(column.name)
        partner_cell = self._media.firsts[partner.name] if partner else None
        name, image = self.first(column)
        with self._file.parsing(f"images at {name}"):
            orientation = self._orientation(column, image, partner_cell, upright=False)
        height, width, channels = column.shape
        return replace(column, shape=(width, height, channels)) if orientation in _ON_ITS_SIDE else column

    def of(self, block: Block, column: Column, upright: bool) -> Iterator[tuple[str, Image.Image]]:
        """Each with how refusals speak of it. `upright` says that the model takes upright pictures in any layout."""
        partner = self._partners.get(column.name)
        partners = named_cells(block, partner) if partner else [None] * len(block)
        for row, ((name, cell), partner_cell) in enumerate(zip(named_cells(block, column), partners, strict=True)):
            with self._file.parsing(f"images at {name}"):
                image = self._opened((name, cell))
                orientation = self._orientation(column, image, partner_cell, upright)
                if self._has_boxes:
                    orientation = self._as_annotated(name, image, block.cells[objects.LABEL][row])
                if orientation != _UPRIGHT:
                    self._file.notes.add("Pictures were turned upright, as their EXIF orientation says.")
                    _turn(image, orientation)
                elif _stated_orientation(image) != _UPRIGHT:
                    self._file.notes.add("EXIF orientation was not applied, as in torchvision.")
            yield name, image

    def sizes(self, block: Block, column: Column) -> Iterator[tuple[int, int]]:
        """The width and height of photos with boxes, as `of` gives them. None is decoded."""
        for (name, cell), annotated in zip(named_cells(block, column), block.cells[objects.LABEL], strict=True):
            with self._file.parsing(f"images at {name}"):
                image = self._opened((name, cell))
                is_turned = self._as_annotated(name, image, annotated) in _ON_ITS_SIDE
            yield (image.height, image.width) if is_turned else image.size

    def _refuse_missing(self, column: Column) -> None:
        """A detector is slow, so a missing picture should not wait for its turn."""
        for chunk in self._contents.chunks(Wanted(objects.LABEL, [], [column.name])):
            for name, cell in named_cells(block, column) if (block := chunk.decode()) else ():
                self._media.located(cell, name)

    def _as_annotated(self, name: str, image: Image.Image, annotated: objects.Objects) -> int:
        """The orientation to apply. Labelling tools show a photo upright, unless the size that they wrote says not."""
        orientation, drawn_on = _stated_orientation(image), annotated.drawn_on
        upright_size = image.size[::-1] if orientation in _ON_ITS_SIDE else image.size
        if drawn_on in (None, upright_size):
            return orientation
        if drawn_on != image.size:
            sizes = [private(f"{size[0]} x {size[1]}") for size in (upright_size, drawn_on or ())]
            raise self._file.refusal(
                f"has boxes for a picture of {sizes[1]} pixels, but {name} has {sizes[0]}",
                "Send the pictures as they were annotated, or scale the boxes, widths and heights with them.",
            )
        return _UPRIGHT

    def _opened(self, cell: _Cell) -> Image.Image:
        name, source = cell
        with self._file.parsing(f"images at {name}"):
            return images.opened(self._file, name, self._media.content(source, name))

    def _orientation(self, column: Column, image: Image.Image, partner: _Cell | None, upright: bool) -> int:
        """The one to apply. `partner` is the mask of a photo, or the photo of a mask."""
        own = _stated_orientation(image)
        upright = upright or column.upright
        if partner is None:
            return own if upright else _UPRIGHT
        if column.name == next(iter(self._partners)):
            is_turned = own != _UPRIGHT and (upright or self._is_drawn_upright(image, self._opened(partner)))
            return own if is_turned else _UPRIGHT
        if not (upright or self._partners[column.name].upright):
            return _UPRIGHT
        photo = self._opened(partner)
        of_photo = _stated_orientation(photo)
        return own if of_photo == _UPRIGHT or self._is_drawn_upright(photo, image) else of_photo

    def _is_drawn_upright(self, photo: Image.Image, mask: Image.Image) -> bool:
        shown = _shows_upright_drawing(photo, mask)
        return self._masks_are_drawn_upright if shown is None else shown

    @cached_property
    def _masks_are_drawn_upright(self) -> bool:
        """As the first pair that shows it. If none does they are, since that is how a viewer shows a photo."""
        masks, photos = self._partners.values()
        chunks = self._contents.chunks(Wanted(masks.name, [], [photos.name, masks.name]))
        for block in filter(None, (chunk.decode() for chunk in chunks)):
            for photo, mask in zip(named_cells(block, photos), named_cells(block, masks), strict=True):
                if (shown := _shows_upright_drawing(self._opened(photo), self._opened(mask))) is not None:
                    return shown
        return True


def _shows_upright_drawing(photo: Image.Image, mask: Image.Image) -> bool | None:
    """Whether the mask was drawn on the upright photo. None if its shape would be the same on the stored one."""
    orientation = _stated_orientation(photo)
    if orientation != _UPRIGHT and orientation == _stated_orientation(mask):
        return False
    if orientation not in _ON_ITS_SIDE or photo.width == photo.height or mask.width == mask.height:
        return None
    return (photo.width > photo.height) != (mask.width > mask.height)


def _stated_orientation(image: Image.Image) -> int:
    """Pillow turns a TIFF file by itself, and would decode a whole PNG file in search of a late tag."""
    if image.format == "TIFF" or (image.format == "PNG" and "exif" not in image.info):
        return _UPRIGHT
    orientation = image.getexif().get(ExifTags.Base.Orientation, _UPRIGHT)
    return int(orientation) if orientation in range(2, 9) else _UPRIGHT


def _turn(image: Image.Image, orientation: int) -> None:
    """In place, so that the image keeps its format."""
    image.load()
    image.getexif()[ExifTags.Base.Orientation] = orientation
    ImageOps.exif_transpose(image, in_place=True)
