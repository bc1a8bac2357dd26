"""A replica's cell as a view: the common state as of one step, plus the replica's own assumptions."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import overload

from apiserver.model.core.pod import Pod
from apiserver.model.objects import Labels
from schedulers.cell import JOURNAL_LENGTH, Cell, Move, is_placed_alike
from schedulers.columns import Amounts, Columns
from schedulers.node_info import NodeInfo
from schedulers.shared.history import NO_ROW, History, Step

_FEWEST_ROWS_TO_COPY = 16  # fewer are quicker to compute one by one


class SharedCell(Cell):
    """Stores only its assumed pods, and its own copies of the rows that differ from the common ones."""

    def __init__(self) -> None:
        super().__init__()
        self.history = History({})
        self.step = self.history.step
        self.own_rows: dict[int, NodeInfo] = {}
        self.counts_topology: list[bool] = []  # a list, so that the feed can test it together with its other listeners
        self.rows, self.by_name, self.pods = _Rows(self), _ByName(self), _Pods(self, self._pods)
        self.columns = _SharedColumns(self)
        self._moves_read = 0  # how far the common cell's journal has been copied into this one's

    def join(self, history: History, version: int) -> None:
        self.history, self._version = history, version
        history.readers.append(self)

    @property
    def version(self) -> int:
        return self.step.version or self._version

    def common_row(self, row: int) -> NodeInfo:
        history = self.history
        current = history.cell.rows[row]
        return current if self.step is history.step else history.earlier_rows.at(self.step.position, row, current)

    def take_node_step(self, step: Step) -> bool:
        """Move on to a step that changes a Node, and return whether placement depends on what has changed."""
        self._move_to(step)
        if self.own_rows and (own := self.own_rows.get(self.history.cell.by_name[(step.new or step.old).name].row)):
            common = self.common_row(own.row)
            own.node, own.allocatable, own.scores = common.node, common.allocatable, None
        if step.row != NO_ROW:
            self._node_changed(step.row, step.old, step.new)
        return step.row != NO_ROW

    def take_pod_step(self, step: Step) -> Move | None:
        """Move on to a step that changes a pod, and return what `observe` would."""
        self._move_to(step)
        move, pod, own = step.move, step.new, self.own_rows.get(step.row)
        if move:  # `_count` puts the row in the journal, unless this cell had assumed as much
            self._read_journal_to(step.moves - (move[0] is not None) - (move[1] is not None))
            self._moves_read = step.moves
        if step.uid in self.assumed and (pod is None or pod.node or pod.finished):
            self.assumed.remove(step.uid)
            self._let_go(step.uid)
            assumed, after = self._pods.pop(step.uid), move[1] if move else None
            move = None if after and is_placed_alike(assumed, after) else (assumed, after)
        if move is None:
            if own and pod and step.uid in own.pods:
                own.pods[step.uid] = pod
        else:
            for each, change in zip(move, (-1, 1), strict=True):
                if each:
                    self._count_on_row(each, change)
            if move[0] and move[0].node != (own and own.name):
                self._release(self.history.cell.by_name[move[0].node].row)
        if own:
            self._release(step.row)
        return move

    def read_journal(self) -> None:
        """Note the rows that the skipped steps have changed."""
        if self._moves_read != self.step.moves:
            self._read_journal_to(self.step.moves)

    def score_key(self, meaning: Hashable) -> object:
        return self.history.score_key(meaning)

    def moves(self) -> int:
        self.read_journal()
        return super().moves()

    def _read_journal_to(self, moves: int) -> None:
        if moves == self._moves_read:
            return
        if (rows := self.history.cell.rows_changed_since(self._moves_read)) is None:
            self.columns.stale.update(range(self.step.rows))
            self._journal_start += len(self._journal) + 1
            del self._journal[:]
        else:
            del rows[moves - self._moves_read :]
            self.columns.stale.update(rows)
            self._journal += rows
            if len(self._journal) > JOURNAL_LENGTH:
                self._trim_journal()
        self._moves_read = moves

    def _move_to(self, step: Step) -> None:
        has_new_row, self.step = step.rows != self.step.rows, step
        if has_new_row:
            self._resized(step.rows - 1)

    def _start_topology(self) -> Iterator[tuple[Pod, Labels]]:
        self.counts_topology.append(True)
        return super()._start_topology()

    def _rows_for_nodes(self) -> Sequence[NodeInfo]:
        return self.history.cell.rows if self.layout == self.history.cell.layout else self.rows

    def _add(self, pod: Pod) -> None:
        if (row := self.history.cell.by_name[pod.node].row) not in self.own_rows:
            self.own_rows[row] = self.common_row(row).copy()
            self.history.holders.setdefault(row, []).append(self)
        self.history.holders.setdefault(pod.uid, []).append(self)
        self._pods[pod.uid] = pod
        self._count_on_row(pod, 1)

    def _remove(self, pod: Pod) -> None:
        del self._pods[pod.uid]
        self._let_go(pod.uid)
        self._count_on_row(pod, -1)
        self._release(self.history.cell.by_name[pod.node].row)

    def _count_on_row(self, pod: Pod, change: int) -> None:
        row = self.history.cell.by_name[pod.node].row
        if own := self.own_rows.get(row):
            (own.add if change > 0 else own.remove)(pod)
        self._count(pod, own or self.common_row(row), change)

    def _release(self, row: int) -> None:
        """Drop the cell's own copy of the row if it equals the common one.

        The order of the pods counts, as it breaks ties among victims.
        """
        if own := self.own_rows.get(row):
            common = self.common_row(row)
            if list(own.pods) == list(common.pods) and own.load.used == common.load.used:
                del self.own_rows[row]
                self._let_go(row)

    def _let_go(self, key: int | str) -> None:
        holders = self.history.holders
        if len(holders[key]) == 1:
            del holders[key]
        else:
            holders[key].remove(self)


class _Rows(Sequence[NodeInfo]):
    def __init__(self, cell: SharedCell) -> None:
        self._cell = cell

    def __len__(self) -> int:
        return self._cell.step.rows

    def __iter__(self) -> Iterator[NodeInfo]:
        return map(self.__getitem__, range(len(self)))

    @overload
    def __getitem__(self, row: int) -> NodeInfo: ...

    @overload
    def __getitem__(self, row: slice) -> Sequence[NodeInfo]: ...

    def __getitem__(self, row: int | slice) -> NodeInfo | Sequence[NodeInfo]:
        if isinstance(row, slice):
            return list(self)[row]
        cell = self._cell
        return cell.own_rows.get(row) or cell.common_row(row)


class _ByName(Mapping[str, NodeInfo]):
    def __init__(self, cell: SharedCell) -> None:
        self._cell = cell

    def __len__(self) -> int:
        return self._cell.step.rows

    def __iter__(self) -> Iterator[str]:
        return (info.name for info in self._cell.rows)

    def __getitem__(self, name: str) -> NodeInfo:
        cell = self._cell
        if (row := cell.history.cell.by_name[name].row) >= cell.step.rows:
            raise KeyError(name)
        return cell.rows[row]


class _Pods(Mapping[str, Pod]):
    def __init__(self, cell: SharedCell, assumed: dict[str, Pod]) -> None:
        self._cell, self._assumed = cell, assumed

    def __len__(self) -> int:
        return self._cell.step.pods + len(self._assumed)

    def __iter__(self) -> Iterator[str]:
        return (uid for info in self._cell.rows for uid in info.pods)

    def __contains__(self, uid: object) -> bool:
        return isinstance(uid, str) and self._find(uid) is not None

    def __getitem__(self, uid: str) -> Pod:
        if (pod := self._find(uid)) is None:
            raise KeyError(uid)
        return pod

    def _find(self, uid: str) -> Pod | None:
        history, position = self._cell.history, self._cell.step.position
        return self._assumed.get(uid) or history.earlier_pods.at(position, uid, history.cell.pods.get(uid))


class _SharedColumns(Columns):
    """Columns that copy from the common cell's wherever the two agree."""

    def __init__(self, cell: SharedCell) -> None:
        super().__init__(cell.rows)
        self._cell = cell

    def of(self, resource: str) -> Amounts:
        self._cell.read_journal()
        return super().of(resource)

    def _catch_up(self) -> None:
        cell, common = self._cell, self._cell.history.cell
        if len(self.stale) >= _FEWEST_ROWS_TO_COPY and cell.layout == common.layout:
            later = common.rows_changed_since(cell.step.moves)
            if later is not None and (alike := self.stale.difference(later, cell.own_rows)):
                self.copy_rows(common.columns, alike)
        super()._catch_up()
