"""Prevents the downloads that TextAttack makes on import, which tests and measurements must avoid."""

import os
import tempfile
from pathlib import Path


def prepare_offline_environment() -> None:
    """Mark TextAttack's post-install step as done, and provide NLTK's stop words. Call it before the import."""
    from graphtextack.attacks.common.bag_of_words import STOP_WORDS

    cache_directory = Path(tempfile.mkdtemp(prefix="textattack-"))
    (cache_directory / "post_install_check_3").touch()
    stop_word_directory = cache_directory / "corpora" / "stopwords"
    stop_word_directory.mkdir(parents=True)
    (stop_word_directory / "english").write_text("\n".join(sorted(STOP_WORDS)))
    os.environ.update(TA_CACHE_DIR=str(cache_directory), NLTK_DATA=str(cache_directory))
