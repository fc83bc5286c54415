package calibrate

import "time"

// waypointInterval keeps the cost of saving to about a hundredth of the work.
var waypointInterval = 30 * time.Second

// A waypoint is where long work leaves its state from time to time, so that a run that is cut short can be taken up again.
type waypoint struct {
	shelf  Shelf
	key    []any
	due    time.Time
	isUsed bool
}

func newWaypoint(shelf Shelf, key ...any) *waypoint {
	return &waypoint{shelf: shelf, key: key, due: time.Now().Add(waypointInterval)}
}

// load fills state with what an earlier run left, if there is any.
func (w *waypoint) load(state any) bool {
	w.isUsed = w.shelf.Get(state, w.key...)
	return w.isUsed
}

// pass saves the state, if that is due.
func (w *waypoint) pass(state any) {
	if !time.Now().Before(w.due) {
		w.shelf.Put(state, w.key...)
		w.due, w.isUsed = time.Now().Add(waypointInterval), true
	}
}

// clear gives the state's space back, by putting in its place a value that no state decodes from.
func (w *waypoint) clear() {
	if w.isUsed {
		w.shelf.Put(false, w.key...)
	}
}
