// SPDX-License-Identifier: MIT

// Go's arguments, results, growing stacks and recovered panics.
package main

import "sync"

type item struct {
	id   int
	name string
}

//go:noinline
func weigh(a, b, c, d, e, f, g, h, i, j, k int) int { return a + b + c + d + e + f + g + h + i + j + k }

//go:noinline
func label(word string, it *item) string { return it.name[:len(word)] }

//go:noinline
func climb(depth int) int {
	var ballast [40]int
	if depth == 0 {
		return 0
	}
	ballast[depth%40] = 1
	return climb(depth-1) + ballast[depth%40]
}

//go:noinline
func rescue(divisor int) (result int) {
	defer func() {
		if recover() != nil {
			result = -1
		}
	}()
	return 100 / divisor
}

func main() {
	var group sync.WaitGroup
	for i := 0; i < 4; i++ {
		group.Add(1)
		go func() { climb(500); group.Done() }()
	}
	group.Wait()
	it := &item{7, "teapots"[:6]}
	println(weigh(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11), label("cupboard"[:3], it), label("", it), rescue(5), rescue(0))
}
