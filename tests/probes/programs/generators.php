<?php
// Each way in which a function is entered, or goes on.
function plain($optional = 1) {}
function one_line() { yield 1; yield 2; }
function inner() { yield 1; yield 2; }
function outer() { yield from inner(); }
function catching() { try { yield 1; } catch (RangeException $expected) { yield 2; } }
function never_run() { yield 1; }
function in_fiber() { Fiber::suspend(); }
class Tree { function method() { yield 1; } }

for ($turn = 0; $turn < 2; $turn++) {
    plain();
    foreach (one_line() as $each);
}
foreach (outer() as $each);
catching()->throw(new RangeException());
$unused = never_run();
foreach ((new Tree)->method() as $each);
$fiber = new Fiber('in_fiber');
$fiber->start();
$fiber->resume();
