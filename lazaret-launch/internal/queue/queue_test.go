package queue

import (
	"testing"
	"time"
)

func join(t *testing.T, dir string, at int64) *Place {
	p, err := Join(dir+"/queue", time.Unix(at, 0))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Leave)
	return p
}

func TestTasksRunInOrderAndADeadOneGivesUpItsPlace(t *testing.T) {
	dir := t.TempDir()
	first := join(t, dir, 1)
	if runs, _, err := first.Try(1); !runs || err != nil {
		t.Fatal("the first does not run: ", err)
	}
	dead := join(t, dir, 2)
	order := make(chan int64, 3)
	for _, p := range []struct {
		*Place
		at int64
	}{{join(t, dir, 5), 5}, {join(t, dir, 3), 3}, {join(t, dir, 4), 4}} {
		if runs, ahead, _ := p.Try(2); runs || len(ahead) == 0 {
			t.Fatal("a task passed one that waits")
		}
		go func() {
			err := p.Wait(t.Context(), 1)
			order <- p.at
			if p.Leave(); err != nil {
				t.Error(err)
			}
			order <- 0
		}()
	}
	dead.lock.Release() // as the kernel does, which leaves the file
	first.lock.Release()
	var got []int64
	for range 6 {
		if at := <-order; at != 0 {
			got = append(got, at)
		}
	}
	if got[0] != 3 || got[1] != 4 || got[2] != 5 {
		t.Errorf("they ran in the order %v", got)
	}
}
