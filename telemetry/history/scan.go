package history

import (
	"context"
	"database/sql"
	"time"
)

// scanTime is how long a scan reads before it stops, well within queryTimeout.
const scanTime = 15 * time.Second

// Selection is the part of a Query that a scan takes.
type Selection struct {
	Since, Until   time.Time
	Tenant, Caller string
	Hides          func(server string) bool
}

// Scan visits the lines that q selects, in no exact order, with the tool that each is about. Neither may be kept.
// It has no pages. If its time runs out, the span begins where it has stopped.
func (h *History) Scan(ctx context.Context, q Selection, visit func(tool, line []byte)) (Span, error) {
	return h.scan(ctx, q, scanTime, visit)
}

func (h *History) scan(
	ctx context.Context, q Selection, limit time.Duration, visit func(tool, line []byte),
) (Span, error) {
	if err := checkOrder(q.Since, q.Until); err != nil {
		return Span{}, err
	}
	want := fields{tenant: []byte(q.Tenant), caller: []byte(q.Caller)}
	s := &scan{lineReader: h.newLineReader(selector{want: want, hides: q.Hides}, limit), visit: visit}
	defer s.close()
	return h.queryLines(ctx, q.Since, q.Until, s.read)
}

// scan is the state of one Scan.
type scan struct {
	lineReader
	visit func(tool, line []byte)
}

func (s *scan) read(ctx context.Context, tx *sql.Tx, report *spanReport) error {
	return s.eachBlock(ctx, tx, report.since, report.until, func(b *block, late bool) bool {
		if late {
			report.since = min(b.last+1, report.until)
			return false
		}
		err := s.eachRecord(b, func(_ int, r *record) {
			if r.time >= report.since && r.time < report.until {
				s.visit(r.tool, r.line)
			}
		})
		if err != nil {
			report.add(storedGap{cause: CauseDamaged, first: b.first, last: b.last})
		}
		return true
	})
}
