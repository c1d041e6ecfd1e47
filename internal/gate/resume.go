package gate

import "github.com/knotrust/knotrust/internal/state"

// Resume makes a state the simulation's past. The simulation owns it from then on.
func (s *Simulation) Resume(past *state.State) { s.state = past }
