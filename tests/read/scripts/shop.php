<?php
// A script whose calls are known; test_program_reports.py has the answers.
function ackermann($m, $n) { return $m ? ackermann($m - 1, $n ? ackermann($m, $n - 1) : 1) : $n + 1; }
function rest() { usleep(30000); }
function refuse() { throw new RuntimeException(); }
function relay() { refuse(); }
class Store { function reserve() { return strlen(str_repeat("x", getmypid() ? 5 << 20 : 0)); } }

function main() {
    ackermann(2, 2);
    for ($shelf = 0; $shelf < 4; $shelf++) {
        rest();
        (new Store)->reserve();
        try { relay(); } catch (RuntimeException $e) { }
    }
}

main();
