package turns

import "time"

// A refused call counts toward no limit on calls, though reading and checking it was work. So a caller that repeats
// one without a pause is told later and later, until its refusals take a small part of one processor.
const (
	// refusalPrice is how many times its cost a refusal takes to pay for. So refusals can take 5% of a processor.
	refusalPrice = 20
	// refusalCredit is how far a caller's payments may lag before it waits. It stands for a tenth of a second of work.
	refusalCredit = 2 * time.Second
	// maxRefusalDelay bounds the wait for one refusal.
	maxRefusalDelay = time.Second
	// These estimate the cost of receiving and answering a request, which is not measured.
	requestCost = 25 * time.Microsecond
	byteCost    = 2 * time.Nanosecond
)

// ChargeRefusal charges the sender for a refused request of size bytes, and for what it has Spent on it.
// It returns how long the answer is to be held back.
func (s *Scheduler) ChargeRefusal(sender Sender, size int) time.Duration {
	cost := requestCost + time.Duration(size)*byteCost
	if sender.Spent != nil {
		cost += *sender.Spent
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	now := time.Now()
	a := s.account(accountKey{sender.Tenant, sender.Caller})
	a.refusalsPaid = advance(a.refusalsPaid, now, cost*refusalPrice, refusalCredit+maxRefusalDelay)
	return max(a.refusalsPaid.Sub(now)-refusalCredit, 0)
}
