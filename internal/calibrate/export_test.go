package calibrate

import "testing"

// SaveAtEveryWaypoint lasts until the test ends.
func SaveAtEveryWaypoint(t *testing.T) {
	usual := waypointInterval
	waypointInterval = 0
	t.Cleanup(func() { waypointInterval = usual })
}

// LookupOctaves says how far a tie moves each token's row from the head's.
func (s *Survey) LookupOctaves() []int {
	_, octaves := s.lookupWeights()
	return octaves
}
