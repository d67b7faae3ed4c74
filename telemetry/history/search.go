package history

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"slices"
	"time"
)

const (
	// DefaultLimit is the number of lines on a page, unless the query gives one.
	DefaultLimit = 50
	// MaxLimit is the most lines on a page.
	MaxLimit = 1000
	// maxPageSize ends a page of long lines early.
	maxPageSize = 4 << 20
	// searchTime is how long a search reads blocks before it returns what it has, with a cursor.
	searchTime = 3 * time.Second
)

// Page is part of the answer to a Query.
type Page struct {
	// Lines are JSON objects, newest first.
	Lines [][]byte
	// Cursor leads to older lines. It is empty if there are none.
	Cursor string
	Span   Span
}

// Search returns the newest lines that match, from every process that shares the history.
func (h *History) Search(ctx context.Context, q Query) (*Page, error) {
	return h.search(ctx, q, searchTime)
}

func (h *History) search(ctx context.Context, q Query, searchTime time.Duration) (*Page, error) {
	if q.Limit < 0 {
		return nil, badQueryf("limit is %d; give a number from 1 to %d", q.Limit, MaxLimit)
	}
	if err := checkOrder(q.Since, q.Until); err != nil {
		return nil, err
	}
	cursor, err := parseCursor(q.Cursor)
	if err != nil {
		return nil, err
	}
	selector, err := newSelector(q)
	if err != nil {
		return nil, err
	}
	s := &search{
		lineReader: h.newLineReader(selector, searchTime),
		limit:      min(cmp.Or(q.Limit, DefaultLimit), MaxLimit),
		before:     cursor,
	}
	defer s.close()
	s.page.Span, err = h.queryLines(ctx, q.Since, q.Until, s.read)
	if err != nil {
		return nil, err
	}
	return &s.page, nil
}

// position orders all lines, even those of one time. It never changes, since blocks only grow at their end.
type position struct {
	time, block int64
	index       int
}

func (p position) compare(other position) int {
	return cmp.Or(cmp.Compare(p.time, other.time), cmp.Compare(p.block, other.block), cmp.Compare(p.index, other.index))
}

const cursorFormat = "%x.%x.%x"

func (p position) cursor() string { return fmt.Sprintf(cursorFormat, p.time, p.block, p.index) }

func parseCursor(text string) (p position, err error) {
	if text == "" {
		return position{time: stillOpen}, nil
	}
	_, err = fmt.Sscanf(text, cursorFormat, &p.time, &p.block, &p.index)
	if err != nil || p.cursor() != text || p.time < 0 {
		return p, badQueryf("cursor is %.60q; give the cursor of the page before, unchanged", text)
	}
	return p, nil
}

type match struct {
	position
	line []byte
}

// search is the state of one Search.
type search struct {
	lineReader
	limit int
	// A line must be at or after since, and before the position.
	since  int64
	before position

	// matches are the newest found so far, in order. One beyond limit is kept, to show that there is more.
	matches []match
	damaged []storedGap
	page    Page
}

func (s *search) read(ctx context.Context, tx *sql.Tx, report *spanReport) error {
	s.since = report.since
	if s.before.time >= report.until {
		s.before = position{time: report.until}
	}
	report.until = s.before.time

	stoppedAt, err := s.readBlocks(ctx, tx)
	if err != nil {
		return err
	}
	next := s.fillPage(stoppedAt)
	if next != (position{}) {
		s.page.Cursor = next.cursor()
		report.since = next.time
	}
	for _, gap := range s.damaged {
		report.add(gap)
	}
	return nil
}

// readBlocks reads the blocks that may match, the latest first, until no other can change the page.
// If time runs out before that, it returns the position down to which every line has been seen.
func (s *search) readBlocks(ctx context.Context, tx *sql.Tx) (stoppedAt position, err error) {
	err = s.eachBlock(ctx, tx, s.since, s.before.time, func(b *block, late bool) bool {
		if len(s.matches) > s.limit && s.matches[s.limit].time > b.last {
			return false
		}
		// Stop only below the cursor, so that each page gets further.
		if late && b.last+1 < s.before.time {
			stoppedAt = position{time: b.last + 1}
			return false
		}
		if err := s.readBlock(b); err != nil {
			s.damaged = append(s.damaged, storedGap{cause: CauseDamaged, first: b.first, last: b.last})
		}
		return true
	})
	return stoppedAt, err
}

func (s *search) readBlock(b *block) error {
	var found []match
	err := s.eachRecord(b, func(index int, r *record) {
		at := position{time: r.time, block: b.id, index: index}
		if r.time >= s.since && at.compare(s.before) < 0 {
			found = append(found, match{position: at, line: bytes.Clone(r.line)})
		}
	})
	if err != nil {
		return err
	}
	if len(found) > 0 {
		s.matches = append(s.matches, found...)
		slices.SortFunc(s.matches, func(a, b match) int { return b.compare(a.position) })
		s.matches = s.matches[:min(len(s.matches), s.limit+1)]
	}
	return nil
}

// fillPage moves matches to the page. It returns the position of the next page, or zero if there is none.
func (s *search) fillPage(stoppedAt position) (next position) {
	size := 0
	for i, m := range s.matches {
		if m.compare(stoppedAt) < 0 {
			break // A block that was not read may have newer lines than this one.
		}
		if i == s.limit || size >= maxPageSize {
			return s.matches[i-1].position
		}
		s.page.Lines = append(s.page.Lines, m.line)
		size += len(m.line)
	}
	return stoppedAt
}
