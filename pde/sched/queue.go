package sched

// Queue holds work in memory, and gives it out in a Scheduler's order. Its owner
// bounds it and guards it. The zero value is ready.
type Queue[T any] struct {
	scheduler Scheduler
	waiting   Set
	lanes     [Lanes][]queued[T]
	count     int
}

type queued[T any] struct {
	work T
	cost int64
}

// Len returns how much waits.
func (q *Queue[T]) Len() int { return q.count }

// Push adds work that will be charged so many bytes.
func (q *Queue[T]) Push(lane Lane, cost int64, work T) {
	q.lanes[lane], q.waiting = append(q.lanes[lane], queued[T]{work, cost}), q.waiting.With(lane)
	q.count++
}

// Peek returns what Pop would, and its cost. The queue must not be empty.
func (q *Queue[T]) Peek(w *Weights) (work T, cost int64) {
	next := q.lanes[q.scheduler.Next(w, q.waiting)][0]
	return next.work, next.cost
}

// Pop takes the work whose turn it is. The queue must not be empty.
func (q *Queue[T]) Pop(w *Weights) T {
	lane := q.scheduler.Next(w, q.waiting)
	next := q.lanes[lane][0]
	q.scheduler.Charge(lane, next.cost)
	q.lanes[lane][0] = queued[T]{} // or the array would keep it alive
	if q.lanes[lane] = q.lanes[lane][1:]; len(q.lanes[lane]) == 0 {
		q.lanes[lane], q.waiting = nil, q.waiting.Without(lane)
	}
	q.count--
	return next.work
}
