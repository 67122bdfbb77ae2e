"""`--view-img`: annotated images in a window. It is Tk's, as the headless OpenCV has none."""

from PIL import Image

from twostep.base.errors import blaming
from twostep.base.images import Pixels

_SCREEN_SHARE = 0.85


class Window:
    def __init__(self) -> None:
        with blaming("--view-img", "cannot open a window"):
            import tkinter

            self._root = tkinter.Tk()
        self._label = tkinter.Label(self._root, borderwidth=0)
        self._label.pack()
        self._dismissed = False
        self._root.protocol("WM_DELETE_WINDOW", self._dismiss)
        for key in ("q", "<Escape>"):
            self._root.bind(key, self._dismiss)

    def show(self, pixels: Pixels, title: str) -> None:
        """Closing the window, Q or Escape stops the run as Ctrl-C does."""
        from PIL import ImageTk

        image = Image.fromarray(pixels)
        screen = self._root.winfo_screenwidth(), self._root.winfo_screenheight()
        image.thumbnail((screen[0] * _SCREEN_SHARE, screen[1] * _SCREEN_SHARE), Image.Resampling.BILINEAR)
        self._picture = ImageTk.PhotoImage(image, master=self._root)  # Tk keeps no reference of its own
        self._label.configure(image=self._picture)
        self._root.title(title)
        self._root.update()
        if self._dismissed:
            raise KeyboardInterrupt

    def _dismiss(self, *_event: object) -> None:
        self._dismissed = True
