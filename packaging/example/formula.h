/* Shared by the kernel and by the program that checks it. */
#ifndef SQUARES_FORMULA_H
#define SQUARES_FORMULA_H

#define SQUARE(number) ((number) * (number))

#endif
