package study

import (
	"math"
	"strconv"
)

// A Proportion is a count out of N runs. Low and High bound its 95% Wilson score interval.
type Proportion struct {
	Count int     `json:"count"`
	N     int     `json:"n"`
	Low   float64 `json:"low"`
	High  float64 `json:"high"`
}

// Wilson returns the proportion count/n with its interval. When n is 0, the interval is from 0 to 1.
func Wilson(count, n int) Proportion {
	return Proportion{
		Count: count,
		N:     n,
		Low:   roundToEightDigits(wilsonLowerBound(count, n)),
		// The upper bound for the successes mirrors the lower bound for the failures.
		High: roundToEightDigits(1 - wilsonLowerBound(n-count, n)),
	}
}

func wilsonLowerBound(count, n int) float64 {
	const z = 1.959963984540054 // the 97.5th percentile of the standard normal distribution
	if count == 0 {
		return 0
	}
	k := float64(count)
	return (k + z*z/2 - z*math.Sqrt(k*(float64(n)-k)/float64(n)+z*z/4)) / (float64(n) + z*z)
}

// Fisher returns the two-sided p-value of Fisher's exact test on two proportions.
// It adds up the probability of every 2×2 table that has the same row and column
// totals as the observed table, and is no more likely than it.
func Fisher(a, b Proportion) float64 {
	successes := a.Count + b.Count
	probability := func(successesInA int) float64 {
		return math.Exp(logChoose(a.N, successesInA) + logChoose(b.N, successes-successesInA) - logChoose(a.N+b.N, successes))
	}
	// The margin keeps rounding error from excluding a table that is exactly as likely as the observed one.
	threshold := probability(a.Count) * (1 + 1e-7)
	var sum float64
	for k := max(0, successes-b.N); k <= min(a.N, successes); k++ {
		if p := probability(k); p <= threshold {
			sum += p
		}
	}
	return min(roundToEightDigits(sum), 1)
}

// logChoose returns the natural logarithm of the binomial coefficient.
func logChoose(n, k int) float64 { return logFactorial(n) - logFactorial(k) - logFactorial(n-k) }

func logFactorial(n int) float64 {
	log, _ := math.Lgamma(float64(n + 1)) // the second result is the sign, which is positive here
	return log
}

// roundToEightDigits keeps eight significant digits. Processors can disagree about
// the last few bits, and a study must give the same results wherever it is verified.
func roundToEightDigits(x float64) float64 {
	rounded, _ := strconv.ParseFloat(strconv.FormatFloat(x, 'g', 8, 64), 64) // a formatted float always parses
	return rounded
}
