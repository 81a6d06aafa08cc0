<?php
// Calls: work 1, branch 7, twig 91, fail 3 (each throws), collatz 112 (nested).
class Tree
{
    static function twig($number) { return $number; }
}

function branch()
{
    for ($number = 0; $number < 13; $number++)
        Tree::twig($number);
}

function fail() { throw new RangeException(); }

function collatz($number)
{
    return $number == 1 || collatz($number % 2 ? 3 * $number + 1 : $number / 2);
}

function work()
{
    for ($turn = 0; $turn < 7; $turn++)
        branch();
    for ($turn = 0; $turn < 3; $turn++)
        try { fail(); } catch (RangeException $expected) {}
    collatz(27);
    @trigger_error("take note");
}

echo "ready\n";
fgetc(STDIN);
work();
