package history

import (
	"context"
	"database/sql"
	"fmt"
	"strings"
	"time"

	"github.com/klauspost/compress/zstd"
)

// blocksPerSelect is how many blocks share a round trip to the database.
const blocksPerSelect = 32

// lineReader reads the stored lines that a selector wants, for one search or scan.
type lineReader struct {
	selector
	backend      backend
	decompressor *zstd.Decoder
	// time is how long it may read blocks.
	time   time.Duration
	buffer []byte
}

func (h *History) newLineReader(s selector, limit time.Duration) lineReader {
	return lineReader{selector: s, backend: h.db.backend, decompressor: newDecompressor(), time: limit}
}

func (l *lineReader) close() { l.decompressor.Close() }

// queryLines runs a read of the lines between two times.
func (h *History) queryLines(
	ctx context.Context, since, until time.Time, read func(context.Context, *sql.Tx, *spanReport) error,
) (Span, error) {
	return h.run(ctx, query{
		since:    since,
		until:    until,
		oldest:   time.Now().Add(-h.limits.Load().Retention),
		concerns: storedGap.concernsLines,
		read:     read,
	})
}

// eachBlock visits the blocks that may match, the latest first, until visit returns false.
// late says that time has run out. The first block is never late, so that each read gets somewhere.
func (l *lineReader) eachBlock(
	ctx context.Context, tx *sql.Tx, since, until int64, visit func(b *block, late bool) (more bool),
) error {
	deadline := time.Now().Add(l.time)
	statement := l.statement()
	previous := blockHeader{last: until + maxBlockSpan + 1}
	for {
		blocks, err := selectAll(ctx, tx, func(b *block) []any { return []any{&b.id, &b.first, &b.last, &b.data} },
			statement, since, until, previous.last, previous.id)
		if err != nil {
			return err
		}
		for i := range blocks {
			if !visit(&blocks[i], previous.id != 0 && time.Now().After(deadline)) {
				return nil
			}
			previous = blocks[i].blockHeader
		}
		if len(blocks) < blocksPerSelect {
			return nil
		}
	}
}

// statement selects the next blocks whose times and filters allow a match. It holds no text of the query.
func (l *lineReader) statement() string {
	conditions := []string{"last_time >= $1", "first_time <= $2", "last_time <= $3", "(last_time < $3 OR id < $4)"}
	for bit := range l.stored().filterBits() {
		conditions = append(conditions, l.backend.hasBit(bit))
	}
	return fmt.Sprintf(`
		SELECT id, first_time, last_time, (SELECT data FROM history_records WHERE block = id)
		FROM history_blocks WHERE %s
		ORDER BY last_time DESC, id DESC LIMIT %d`,
		strings.Join(conditions, " AND "), blocksPerSelect)
}

// eachRecord visits the selected records of a block, with their places in it. None may be kept.
func (l *lineReader) eachRecord(b *block, visit func(index int, r *record)) error {
	records, err := l.decompressor.DecodeAll(b.data, l.buffer[:0])
	if err != nil {
		return err
	}
	if len(records) == 0 {
		return errBadRecord
	}
	l.buffer = records
	var r record
	for index := 0; len(records) > 0; index++ {
		records, err = r.read(records)
		if err != nil {
			return err
		}
		l.disguise(&r)
		if l.selects(&r) {
			visit(index, &r)
		}
	}
	return nil
}
