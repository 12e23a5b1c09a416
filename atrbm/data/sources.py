"""The named data sets: where each is published, and how to know its files."""

from collections.abc import Mapping
from dataclasses import dataclass, field

GROUPLENS = "https://files.grouplens.org/datasets/movielens/"
SNAP = "https://snap.stanford.edu/data/amazon/productGraph/categoryFiles/"
POPSTEER = (
    "https://raw.githubusercontent.com/parepic/PopSteer2.0/"
    "6cb72e7c0b2e32c7a0de6e93409ba5bcac9114ce/dataset/Amazon_CDs_and_Vinyl/"
)


@dataclass(frozen=True)
class Source:
    """One named data set."""

    url: str  # of the folder that holds the downloads
    files: Mapping[str, str]  # ratings, then items: unpacked name → the download that holds it
    sha256: Mapping[str, str]  # of downloads and of unpacked files, where known
    lines: Mapping[str, int] = field(default_factory=dict)  # of unpacked files with no digest
    encoding: str | None = None  # None: UTF-8
    amazon: bool = False  # in the formats of the Amazon reviews


SOURCES = {
    "ml-latest-small": Source(
        GROUPLENS,
        dict.fromkeys(["ratings.csv", "movies.csv"], "ml-latest-small.zip"),
        {
            "ml-latest-small.zip": (
                "696d65a3dfceac7c45750ad32df2c259311949efec81f0f144fdfb91ebc9e436"
            ),
            "ratings.csv": "aa289ca83157595d0df6aea1be6a4ded676ddc4385472e8313a8ed9805352646",
            "movies.csv": "5a5f32dd9bb3797b8e728a1b98958789d2b13f294a69fdfbc5727f8a9611aa07",
        },
    ),
    "cds-20core": Source(
        POPSTEER,
        {name: name for name in ("interactions_remapped.csv", "items_remapped.csv")},
        {
            "interactions_remapped.csv": (
                "15160dd1f09e315cab5eb1b8ac0da56ea39090d76965e4c8299de179c6a758b7"
            ),
            "items_remapped.csv": (
                "2e734f63584cfc0795c177bc1a4f8ca41491db6b908859e641421037d9c7cc8d"
            ),
        },
    ),
    "kindle": Source(
        SNAP,
        {
            "ratings_Kindle_Store.csv": "ratings_Kindle_Store.csv",
            "meta_Kindle_Store.json": "meta_Kindle_Store.json.gz",
        },
        {
            "ratings_Kindle_Store.csv": (
                "616edbb9ee9b5e1f0212e0a75e226df3abb66548d833df3ea8a3c53942541200"
            ),
        },
        amazon=True,
    ),
    "cds": Source(
        SNAP,
        {
            "ratings_CDs_and_Vinyl.csv": "ratings_CDs_and_Vinyl.csv",
            "meta_CDs_and_Vinyl.json": "meta_CDs_and_Vinyl.json.gz",
        },
        {
            "ratings_CDs_and_Vinyl.csv": (
                "74b503152bc8f92f389a1f841ec00361f903772e5ebb2b664ce678c023dbbceb"
            ),
            "meta_CDs_and_Vinyl.json.gz": (
                "81f7c941bd1fcce57125a277b4974573436fff68be705c47968edb7a6f3be4a2"
            ),
        },
        amazon=True,
    ),
    "ml-100k": Source(
        GROUPLENS,
        dict.fromkeys(["u.data", "u.item"], "ml-100k.zip"),
        {"ml-100k.zip": "50d2a982c66986937beb9ffb3aa76efe955bf3d5c6b761f4e3a7cd717c6a3229"},
        {"u.data": 100_000, "u.item": 1_682},
        encoding="latin-1",
    ),
    "ml-1m": Source(
        GROUPLENS,
        dict.fromkeys(["ratings.dat", "movies.dat"], "ml-1m.zip"),
        {"ml-1m.zip": "a6898adb50b9ca05aa231689da44c217cb524e7ebd39d264c56e2832f2c54e20"},
        {"ratings.dat": 1_000_209, "movies.dat": 3_883},
        encoding="latin-1",
    ),
}
NAMES = (*SOURCES, "simulated")
