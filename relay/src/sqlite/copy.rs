//! Reads and writes whole tables, for a backup or a move to another store.

use rusqlite::{params_from_iter, types::Value as Cell};
use serde_json::Value;

use super::database::{Database, failed};
use crate::{
    Problem,
    admin_store::{BATCH_ROWS, Row, TableSink},
    store::TABLES,
};

fn to_json(cell: Cell) -> Value {
    match cell {
        Cell::Integer(number) => number.into(),
        Cell::Text(text) => text.into(),
        _ => Value::Null,
    }
}

fn to_cell(json: &Value) -> Cell {
    match json {
        Value::String(text) => Cell::Text(text.clone()),
        other => other.as_i64().map_or(Cell::Null, Cell::Integer),
    }
}

impl Database {
    /// The tables are read as of one moment.
    pub(crate) fn export(&self, sink: TableSink<'_>) -> Result<(), Problem> {
        let failed = |error| failed(&self.path, error);
        let snapshot = self.db.unchecked_transaction().map_err(failed)?;
        for table in TABLES {
            let mut query = snapshot.prepare(&format!("SELECT * FROM {table}")).map_err(failed)?;
            let names: Vec<String> = query.column_names().map(Into::into).collect();
            let read = |row: &rusqlite::Row<'_>| -> rusqlite::Result<Row> {
                names.iter().enumerate().map(|(index, name)| Ok((name.clone(), to_json(row.get(index)?)))).collect()
            };
            let mut rows = query.query_map([], read).map_err(failed)?.peekable();
            while rows.peek().is_some() {
                sink(table, rows.by_ref().take(BATCH_ROWS).collect::<Result<_, _>>().map_err(failed)?)?;
            }
        }
        Ok(())
    }

    /// `table` is one of [`TABLES`]. Columns that it does not have are left out.
    pub(crate) fn import(&self, table: &str, rows: &[Row]) -> Result<(), Problem> {
        let import = || {
            let transaction = self.db.unchecked_transaction()?;
            let columns = transaction.prepare(&format!("SELECT * FROM {table}"))?;
            let names = columns.column_names().collect::<Vec<_>>();
            let mut insert =
                transaction.prepare(&format!("REPLACE INTO {table} VALUES ({})", vec!["?"; names.len()].join(", ")))?;
            for row in rows {
                insert
                    .execute(params_from_iter(names.iter().map(|&name| row.get(name).map_or(Cell::Null, to_cell))))?;
            }
            drop((insert, columns));
            transaction.commit()
        };
        import().map_err(|error| failed(&self.path, error))
    }

    /// For an audit from a cluster, whose relays each number their connections, and close their own entries.
    pub(crate) fn finish_import(&self) -> Result<(), Problem> {
        let statement = "REPLACE INTO facts VALUES ('audit_closed_up_to', (SELECT coalesce(max(id), 0) FROM audit))";
        self.write(statement, []).map(drop)
    }
}
