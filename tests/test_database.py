import sqlite3

import pytest

from bittern.database import Database
from bittern.errors import BitternError


def test_migrations_keep_what_is_stored_and_a_newer_file_is_left_alone(tmp_path):
    (tmp_path / "001_a.sql").write_text("CREATE TABLE a (x); INSERT INTO a VALUES (1);")
    Database(tmp_path / "db.sqlite", tmp_path).close()
    (tmp_path / "002_b.sql").write_text("ALTER TABLE a ADD y DEFAULT 2; nonsense;")
    with pytest.raises(sqlite3.OperationalError):
        Database(tmp_path / "db.sqlite", tmp_path)
    (tmp_path / "002_b.sql").write_text("ALTER TABLE a ADD y DEFAULT 2;")
    with Database(tmp_path / "db.sqlite", tmp_path) as database:
        assert database.rows("SELECT * FROM a") == [(1, 2)]
    (tmp_path / "002_b.sql").unlink()
    with pytest.raises(BitternError, match="newer Bittern"):
        Database(tmp_path / "db.sqlite", tmp_path)


def test_an_inner_transaction_fails_alone(tmp_path):
    (tmp_path / "001_a.sql").write_text("CREATE TABLE a (x UNIQUE);")
    with Database(tmp_path / "db.sqlite", tmp_path) as database:
        with database.transaction() as db:
            db.execute("INSERT INTO a VALUES (1)")
            with pytest.raises(sqlite3.IntegrityError), database.transaction():
                db.executemany("INSERT INTO a VALUES (?)", [(2,), (1,)])
        assert database.rows("SELECT x FROM a") == [(1,)]
