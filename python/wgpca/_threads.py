"""Lets threadpoolctl limit the library's threads, as it does those of NumPy and scikit-learn."""

import threadpoolctl

from . import _wgpca


class Controller(threadpoolctl.LibController):
    user_api = internal_api = "wgpca"
    filename_prefixes = ("_wgpca",)

    def get_num_threads(self) -> int:
        return _wgpca.thread_count()

    def set_num_threads(self, num_threads: int) -> None:
        _wgpca.set_thread_count(num_threads)

    def get_version(self) -> str:
        return _wgpca.__version__


def register() -> None:
    threadpoolctl.register(Controller)
