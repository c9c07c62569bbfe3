"""A draft is checked before it takes its name."""

import os

import pytest
import support

from parallel_arm import InputError, mine


@pytest.mark.parametrize("name", ["sets.txt", "sets.parquet"])
@pytest.mark.parametrize("harm", ["lost", "start", "end", "cut"])
def test_a_draft_that_its_file_system_has_harmed_is_not_kept(tmp_path, monkeypatch, name, harm):
    pwrite, harmed = os.pwrite, []

    def unreliable(descriptor, data, at):
        if len(data) > 100 and not harmed:
            harmed.append(at)
            pwrite(descriptor, data[: {"end": -3, "cut": 50}.get(harm, 0)], at)
            return len(data)
        return pwrite(descriptor, data, at)

    def losing_the_start(descriptor, data, at):
        size = pwrite(descriptor, data, at)
        if size > 100:
            pwrite(descriptor, bytes(9), 0)
        return size

    (path := tmp_path / name).write_text("earlier")
    monkeypatch.setattr(os, "pwrite", losing_the_start if harm == "start" else unreliable)
    with pytest.raises(InputError, match="has lost data"):
        mine(support.FIVE_ROWS, itemsets=path)
    assert os.listdir(tmp_path) == [name] and path.read_text() == "earlier"


def test_nor_is_one_that_shrinks_as_it_is_closed(tmp_path, monkeypatch):
    link = os.link

    def link_and_cut(source, name, **options):
        link(source, name, **options)
        os.truncate(name, 10)

    monkeypatch.setattr(os, "link", link_and_cut)
    with pytest.raises(InputError, match="has 10 bytes"):
        mine(support.FIVE_ROWS, itemsets=tmp_path / "sets.txt")
    assert not os.listdir(tmp_path)
