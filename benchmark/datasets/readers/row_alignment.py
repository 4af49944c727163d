"""Detection of rows in a delimited node table that parse without error but are misaligned."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from graphtextack.benchmark.datasets.readers.table_file import TableFile
from graphtextack.benchmark.runtime.errors import DataError


class AlignmentChecker:
    """Collects the widths and labels of a table's rows, and then reports a shifted or merged row.

    A row's width is its number of cells.
    """

    def __init__(
        self,
        table: TableFile,
        delimiter: str,
        column_indices: Sequence[int],
        text_index: int,
        label_index: int,
    ) -> None:
        """Create a checker for `table`, whose cells are separated by `delimiter`.

        `column_indices` are those of all columns that are read, including `text_index` and `label_index`.
        """
        self._table = table
        self._delimiter = delimiter
        self._label_index = label_index
        # The width of a row that ends with its text; None if the column after the text is read.
        self._text_end = text_index + 1 if text_index + 1 not in column_indices else None
        self._first_line_with_cell_after_text: int | None = None
        self._row_counts_by_width = Counter[int]()
        # For each row width, the first line number of each label.
        self._labels_by_width: dict[int, dict[str, int]] = defaultdict(dict)
        # For the first line number of each multi-line row, the labels that its lines would have as separate rows.
        self._multiline_row_labels: dict[int, set[str]] = {}

    def add_row(self, line_number: int, cells: list[str]) -> None:
        """Record the `cells` of the row that starts at `line_number`."""
        self._row_counts_by_width[len(cells)] += 1
        self._labels_by_width[len(cells)].setdefault(cells[self._label_index].strip(), line_number)
        if self._text_end and not self._first_line_with_cell_after_text and any(cells[self._text_end :]):
            self._first_line_with_cell_after_text = line_number
        row = self._delimiter.join(cells)
        if "\n" in row:
            lines = [line.split(self._delimiter) for line in row.split("\n")]
            if all(len(line) > self._label_index for line in lines):
                self._multiline_row_labels[line_number] = {line[self._label_index].strip() for line in lines}

    def check_rows(self) -> None:
        """Raise `DataError` if a recorded row is misaligned."""
        if self._row_counts_by_width:
            self._check_shifted_rows()
            self._check_merged_rows()

    def _check_shifted_rows(self) -> None:
        """Raise if an unquoted delimiter has widened a row, which shifts its label or truncates a final text."""
        row_counts = self._row_counts_by_width
        modal_width = max(row_counts, key=lambda width: (row_counts[width], -width))
        expected_labels = {""}.union(
            *(self._labels_by_width[width] for width in row_counts if width <= modal_width)
        )
        line_numbers = [
            line_number
            for labels in self._labels_by_width.values()
            for label, line_number in labels.items()
            if label not in expected_labels
        ]
        if modal_width == self._text_end and self._first_line_with_cell_after_text:
            line_numbers.append(self._first_line_with_cell_after_text)
        if line_numbers:
            location = self._table.format_location(min(line_numbers))
            raise DataError(
                f"{location}: the row has more than the {modal_width} cells of most rows. "
                f"Put a text that holds {self._delimiter!r} in quotes, or give every row all of its cells"
            )

    def _check_merged_rows(self) -> None:
        """Raise if an unmatched opening quote and a later closing quote have merged the rows between them."""
        labels = set[str]().union(*self._labels_by_width.values()) - {""}
        for line_number, line_labels in self._multiline_row_labels.items():
            if line_labels <= labels:
                location = self._table.format_location(line_number)
                raise DataError(
                    f"{location}: a quote opens a cell that holds several complete rows; "
                    'put the text in quotes and write a quote in it as ""'
                )
