package calibrate

import "testing"

// SaveAtEveryWaypoint lasts until the test ends.
func SaveAtEveryWaypoint(t *testing.T) {
	usual := waypointInterval
	waypointInterval = 0
	t.Cleanup(func() { waypointInterval = usual })
}
