"""The offer to bring back earlier work on the open scan."""

from qtpy.QtWidgets import QWidget

from ..viewer.closed_scans import ClosedScan
from ..viewer.drafts import Draft
from ..viewer.session import Session
from .controls.parts import Message, button, column, row


class EarlierWork(QWidget):
    def __init__(self, session: Session) -> None:
        super().__init__()
        self.session, self.message = session, Message()
        self._earlier: tuple[Draft | None, ClosedScan | None] = None, None
        self.restore = button("Restore", "Bring them back. What is on show now is kept too.", self._restore)
        self.discard = button("Discard", "Delete them.", self._discard)
        column(self.message, row(self.restore, self.discard), inside=self)
        session.draft_set_aside.connect(self._offer_removed)

    def offer(self, draft: Draft | None = None, closed: ClosedScan | None = None) -> bool:
        """Return whether there is anything that is not on show already."""
        if draft and not draft.set_aside and draft.marks.digest == self.session.marks.digest:
            draft = None
        self._earlier = draft, closed
        if closed:
            self._say(
                f"Results on this scan were kept from {closed.saved:%H:%M}, with their paint and points."
            )
        elif draft:
            also = " Those that were removed before then come back too." if draft.set_aside else ""
            self._say(f"Paint or points on this scan were kept from {draft.saved:%d %b %Y, %H:%M}.{also}")
        self.setVisible(any(self._earlier))
        return any(self._earlier)

    def _offer_removed(self, draft: Draft) -> None:
        """Together with whatever is on offer already, which must not be lost either."""
        earlier, closed = self._earlier
        self.offer(draft.after(earlier) if earlier else draft, closed)
        if not (earlier or closed):
            self._say(f"The paint or points that were removed at {draft.saved:%H:%M} have been kept.")

    def _say(self, notice: str) -> None:
        self.message.say(warning=notice)

    def _restore(self) -> None:
        draft, closed = self._earlier
        if closed and self.session.running & closed.runs.keys():
            self._say("These results would replace the run in progress. Let it finish, or cancel it.")
        elif scan := self.session.scan:
            self.session.bring_back(draft)
            self.offer(None, self.session.closed_scans.find(scan))

    def _discard(self) -> None:
        draft, closed = self._earlier
        self.offer()
        if draft:
            draft.discard()
        if closed and self.session.scan:
            self.session.closed_scans.take(self.session.scan)
