-- So that `status` need not read the row of every file.
CREATE INDEX files_by_card ON files (card);
CREATE INDEX files_unfinished ON files (card) WHERE settings IS NULL;
