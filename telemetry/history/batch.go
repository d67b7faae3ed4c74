package history

import (
	"cmp"
	"context"
	"database/sql"
	"slices"
	"strings"
	"time"
)

// rowsPerInsert is how many rows of usage share a statement, and so a round trip to PostgreSQL.
const rowsPerInsert = 40

// batch is what one transaction writes.
type batch struct {
	writer int64
	host   string
	// number rises with each batch of a writer.
	number int64
	// until is the time up to which the writer's lines are stored, once the batch is.
	until  time.Time
	blocks []block
	gaps   []storedGap
	usage  []storedUsage
}

// save stores the batch, unless it is stored already. It may be, if the answer to an earlier commit was lost.
func (b *batch) save(ctx context.Context, tx *sql.Tx, backend backend) error {
	isNew, err := changesRows(ctx, tx, `
		INSERT INTO history_writers (id, host, batch, written, given_up) VALUES ($1, $2, $3, $4, 0)
		ON CONFLICT (id) DO UPDATE SET batch = excluded.batch, written = excluded.written, given_up = 0
		WHERE history_writers.batch < excluded.batch`,
		b.writer, b.host, b.number, b.until.UnixNano())
	if err != nil || !isNew {
		return err
	}
	for i := range b.blocks {
		if err := b.blocks[i].save(ctx, tx); err != nil {
			return err
		}
	}
	for _, gap := range b.gaps {
		if err := gap.save(ctx, tx); err != nil {
			return err
		}
	}
	for rows := range slices.Chunk(b.usage, rowsPerInsert) {
		if err := saveUsage(ctx, tx, backend, rows); err != nil {
			return err
		}
	}
	return nil
}

func (b *block) save(ctx context.Context, tx *sql.Tx) error {
	_, err := tx.ExecContext(ctx, `
		INSERT INTO history_blocks (id, kind, first_time, last_time, size, bloom) VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (id) DO UPDATE SET
			first_time = excluded.first_time, last_time = excluded.last_time,
			size = excluded.size, bloom = excluded.bloom`,
		b.id, kindNames[b.kind], b.first, b.last, b.size(), b.filter[:])
	if err != nil {
		return err
	}
	_, err = tx.ExecContext(ctx, `
		INSERT INTO history_records (block, data) VALUES ($1, $2)
		ON CONFLICT (block) DO UPDATE SET data = excluded.data`,
		b.id, b.data)
	return err
}

// storedUsage is a row of history_usage, or what it gains.
type storedUsage struct {
	// seconds is the length of the period, and began is its beginning in Unix seconds.
	seconds, began int64
	dimension      Dimension
	tenant, name   string
	tally
}

func (u *storedUsage) compare(other *storedUsage) int {
	if order := cmp.Or(cmp.Compare(u.seconds, other.seconds), cmp.Compare(u.began, other.began)); order != 0 {
		return order
	}
	return cmp.Or(
		cmp.Compare(u.dimension, other.dimension), cmp.Compare(u.tenant, other.tenant), cmp.Compare(u.name, other.name))
}

// usageRows turns deltas into the rows of each period that is kept. It leaves one for each key, which PostgreSQL
// demands within a statement, and sorts them, so that replicas lock rows in the same order and cannot deadlock.
func usageRows(deltas []usageDelta, now time.Time) []storedUsage {
	var gains []*storedUsage
	for _, p := range periods {
		firstKept := p.firstKept(now)
		for _, delta := range deltas {
			if delta.minute < firstKept {
				continue
			}
			name := delta.storedName()
			gains = append(gains,
				&storedUsage{p.seconds, p.start(delta.minute), delta.dimension, delta.tenant, name, delta.tally})
		}
	}
	slices.SortFunc(gains, (*storedUsage).compare)
	var rows []storedUsage
	for _, gain := range gains {
		if last := len(rows) - 1; last >= 0 && rows[last].compare(gain) == 0 {
			rows[last].add(gain.tally)
		} else {
			rows = append(rows, *gain)
		}
	}
	return rows
}

func saveUsage(ctx context.Context, tx *sql.Tx, backend backend, rows []storedUsage) error {
	var values []string
	var args []any
	for _, row := range rows {
		columns := []any{
			row.seconds, string(row.dimension), row.began, row.tenant, row.name,
			row.calls, row.failures, row.refusals, row.micros,
		}
		parameters := make([]string, len(columns))
		for i := range columns {
			parameters[i] = backend.nextParameter(len(args) + i + 1)
		}
		values = append(values, "("+strings.Join(parameters, ", ")+")")
		args = append(args, columns...)
	}
	_, err := tx.ExecContext(ctx, `
		INSERT INTO history_usage (seconds, dimension, began, tenant, name, calls, failures, refusals, micros)
		VALUES `+strings.Join(values, ", ")+`
		ON CONFLICT (seconds, dimension, began, tenant, name) DO UPDATE SET
			calls = history_usage.calls + excluded.calls,
			failures = history_usage.failures + excluded.failures,
			refusals = history_usage.refusals + excluded.refusals,
			micros = history_usage.micros + excluded.micros`,
		args...)
	return err
}
