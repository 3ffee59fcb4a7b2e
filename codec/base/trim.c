#include "codec/base/trim.h"

#include <ctype.h>

#define BYTE_ORDER_MARK RJ_LITERAL("\xef\xbb\xbf")
#define NO_BREAK_SPACE RJ_LITERAL("\xc2\xa0")

struct rj_slice rj_text_trim(struct rj_slice text)
{
    while (text.len > 0) {
        if (isspace(text.data[0])) {
            text = rj_slice_after(text, 1);
        } else if (rj_slice_starts_with(text, NO_BREAK_SPACE)) {
            text = rj_slice_after(text, 2);
        } else if (isspace(text.data[text.len - 1])) {
            text.len--;
        } else if (text.len >= 2 &&
                   rj_slice_equal(rj_slice_after(text, text.len - 2), NO_BREAK_SPACE)) {
            text.len -= 2;
        } else {
            break;
        }
    }
    return text;
}

struct rj_slice rj_text_unmark(struct rj_slice text)
{
    bool marked = rj_slice_starts_with(text, BYTE_ORDER_MARK);
    return rj_slice_after(text, marked ? BYTE_ORDER_MARK.len : 0);
}

bool rj_text_lists(struct rj_slice list, struct rj_slice item)
{
    while (list.len > 0 && item.len > 0) {
        if (rj_slice_equal_nocase(rj_text_trim(rj_slice_cut(&list, ',')), item)) {
            return true;
        }
    }
    return false;
}
