"""TAPE's subset of ogbn-products, with names and descriptions."""

import html

import pandas as pd

from graphtextack.benchmark.contracts.dataset import Dataset, LabelledGraph
from graphtextack.benchmark.datasets.expected_counts import ExpectedCounts
from graphtextack.benchmark.datasets.readers.downloads import Download, format_github_url
from graphtextack.benchmark.datasets.readers.torch_files import extract_sparse_edges, read_pyg_attributes
from graphtextack.benchmark.graphs.limits import MAX_TEXT_LENGTH
from graphtextack.benchmark.graphs.splits import assign_split_parts

_BASE_URL = format_github_url("XiaoxinHe/TAPE", "26f1e43b6aa9de39a8f68ab79d1f2b607d8baf01", "dataset")
FILES = {
    "graph": Download(
        "ogbn-products",
        f"{_BASE_URL}/ogbn_products/ogbn-products_subset.pt",
        "git:ba853d8eed4bc7c9001d3ab3fe0da70609145238",
    ),
    "texts": Download(
        "ogbn-products",
        f"{_BASE_URL}/ogbn_products_orig/ogbn-products_subset.csv",
        "git:d89990fe42d7b7b5d09d271c5ff984720506ac33",
    ),
}
# OGB's product categories, by label index. Category 24 has no name.
CLASS_NAMES = (
    "Home & Kitchen",
    "Health & Personal Care",
    "Beauty",
    "Sports & Outdoors",
    "Books",
    "Patio, Lawn & Garden",
    "Toys & Games",
    "CDs & Vinyl",
    "Cell Phones & Accessories",
    "Grocery & Gourmet Food",
    "Arts, Crafts & Sewing",
    "Clothing, Shoes & Jewelry",
    "Electronics",
    "Movies & TV",
    "Software",
    "Video Games",
    "Automotive",
    "Pet Supplies",
    "Office Products",
    "Industrial & Scientific",
    "Musical Instruments",
    "Tools & Home Improvement",
    "Magazine Subscriptions",
    "Baby Products",
    "(class 24)",
    "Appliances",
    "Kitchen & Dining",
    "Collectibles & Fine Art",
    "All Beauty",
    "Luxury Beauty",
    "Amazon Fashion",
    "Computers",
    "All Electronics",
    "Purchase Circles",
    "MP3 Players & Accessories",
    "Gift Cards",
    "Office & School Supplies",
    "Home Improvement",
    "Camera & Photo",
    "GPS & Navigation",
    "Digital Music",
    "Car Electronics",
    "Baby",
    "Kindle Store",
    "Buy a Kindle",
    "Furniture & Décor",
    "#508510",
)
# The symmetric matrix has 144,638 entries: 72,319 pairs, minus half the number of self-loops.
EXPECTED_COUNTS = ExpectedCounts(
    node_count=54_025, edge_count=range(72_000, 72_320), class_count=47, split_sizes=(14_708, 1_572, 37_745)
)


class OgbnProducts(Dataset):
    """54,025 Amazon products in 47 classes, linked when bought together.

    Hu et al. 2020, in the subset of He et al. 2023, for academic research only. Some classes have no node
    here, and one has no name.
    """

    name = "ogbn-products"

    def load(self) -> LabelledGraph:
        attribute_names = ("n_id", "y", "adj_t", "train_mask", "val_mask", "test_mask")
        node_ids, y, adjacency, *masks = read_pyg_attributes(FILES["graph"].fetch_file(), *attribute_names)
        products = pd.read_csv(FILES["texts"].fetch_file(), dtype=str, keep_default_na=False)
        ids = [str(node) for node in node_ids.tolist()]
        # Join by id if `nid` matches the graph's `n_id`. Otherwise rely on the documented node order of the rows.
        if sorted(products["nid"]) == sorted(ids):
            products = products.set_index("nid").loc[ids]
        return LabelledGraph.assemble(
            ids=ids,
            labels=[CLASS_NAMES[label] for label in y.flatten().tolist()],
            edges=extract_sparse_edges(adjacency),
            texts=[
                f"Product: {_clean_text(title)}; Description: {_clean_text(content)}"[:MAX_TEXT_LENGTH]
                for title, content in zip(products["title"], products["content"], strict=True)
            ],
            parts=assign_split_parts(len(ids), [mask.numpy() for mask in masks]),
            classes=CLASS_NAMES,
        ).expect(*EXPECTED_COUNTS)


def _clean_text(cell: str) -> str:
    """Unescape the HTML entities in `cell`. A missing title (`NA`) or description (`None`) becomes empty."""
    return "" if cell in ("NA", "None") else html.unescape(cell)
