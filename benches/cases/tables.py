"""The tables that the cases read."""

import numpy as np
import pandas as pd

WORDS = "the pump valve seal leaks noisy after restart replaced filter pressure dropped, said".split()


def uniform(rows: int, columns: int) -> pd.DataFrame:
    return pd.DataFrame(np.random.default_rng(0).random((rows, columns)).round(5)).add_prefix("x")


def numbers(rows: int) -> pd.DataFrame:
    return pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 4)).round(5)).add_prefix("x")


def long_numbers(rows: int) -> pd.DataFrame:
    return pd.DataFrame(np.random.default_rng(0).normal(size=(rows, 4))).add_prefix("x")


def wide(rows: int) -> pd.DataFrame:
    return uniform(rows, 1000)


def readings(rows: int) -> pd.DataFrame:
    devices = np.random.default_rng(1).choice([f"pump-{number}" for number in range(100)], rows)
    return numbers(rows)[["x0", "x1"]].assign(device=devices, time=pd.date_range("2020-01-01", periods=rows, freq="s"))


def many_keys(rows: int) -> pd.DataFrame:
    keys = np.random.default_rng(1).integers(0, max(rows // 50, 1), rows)
    return numbers(rows)[["x0", "x1"]].assign(key=np.char.add("k", keys.astype(str)))


def gappy(rows: int) -> pd.DataFrame:
    return readings(rows * 10 // 9).sample(rows, random_state=0).sort_index()[["time", "x0", "x1"]]


def notes(rows: int) -> pd.DataFrame:
    """Each text needs quotes, and one in ten has some inside."""
    texts = [", ".join(words) for words in np.random.default_rng(2).choice(WORDS, (rows, 20)).tolist()]
    return readings(rows).assign(note=[f'"{text}"' if row % 10 == 0 else text for row, text in enumerate(texts)])


def symbols(rows: int) -> pd.DataFrame:
    return pd.DataFrame({"symbol": np.random.default_rng(0).choice(list("0abcd@."), rows)})


def with_number(frame: pd.DataFrame) -> pd.DataFrame:
    noise = np.random.default_rng(1).normal(size=len(frame))
    return frame.assign(y=(10 * np.sin(np.pi * frame.x0 * frame.x1) + 10 * frame.x2 + noise).round(5))


def features_37(rows: int) -> pd.DataFrame:
    return with_number(uniform(rows, 37))


def features_200(rows: int) -> pd.DataFrame:
    return with_number(uniform(rows, 200))


def classes_50(rows: int) -> pd.DataFrame:
    frame = uniform(rows, 37)
    return frame.assign(
        y=np.char.add("c", ((frame.x0 * 9.99).astype(int) * 5 + (frame.x1 * 4.99).astype(int)).to_numpy().astype(str))
    )
