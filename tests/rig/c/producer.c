/* A PipeWire video source that behaves as the portals of desktops with a graphics card do.
 *
 * Usage: producer FORMAT BYTES RED GREEN BLUE TRANSFORM RESENDS
 *
 * FORMAT is SPA's name for pixels of BYTES bytes. RED, GREEN and BLUE are the shifts of each channel's high eight bits.
 * The buffers carry TRANSFORM, and their rows are padded. With RESENDS it sends a frame at each start, as Mutter does.
 * Otherwise it sends only changes, as the wlroots portal does. Until its first line of input, it repaints all the time.
 *
 * It prefers DMA-BUF with the modifier 0x42, for which it passes off ordinary memory.
 *
 * It prints its node's id, and then takes lines on stdin:
 *
 *   fill X Y WIDTH HEIGHT COLOUR STEP   Fills a rectangle of the buffer, adds STEP to the sequence number, and sends a
 *                                       frame whose damage is the rectangle. A paused stream loses the frame.
 *   cursor X Y SIDE                     Sends only a cursor, with a square image. A side of 0 is Mutter's empty image,
 *                                       and -1 leaves the image out.
 */
#define _GNU_SOURCE
#include <pipewire/pipewire.h>
#include <spa/debug/types.h>
#include <spa/param/video/format-utils.h>
#include <spa/param/video/type-info.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { WIDTH = 333, HEIGHT = 201, STRIDE = 4 * WIDTH + 44, MAX_CURSOR_SIDE = 16, MODIFIER = 0x42 };

static struct pw_main_loop *main_loop;
static struct pw_stream *stream;
static uint8_t screen[HEIGHT][STRIDE];
static uint64_t sequence;
static int pixel_bytes, shifts[3], transform;
static bool resends, is_still;
static uint32_t data_type;

static void *meta_of(struct pw_buffer *taken, uint32_t type) { return spa_buffer_find_meta(taken->buffer, type)->data; }

/* A buffer with no frame and no cursor. */
static struct pw_buffer *take_buffer(void) {
  struct pw_buffer *taken = pw_stream_dequeue_buffer(stream);
  if (!taken) return NULL;
  *taken->buffer->datas[0].chunk = (struct spa_chunk){0};
  *(struct spa_meta_header *)meta_of(taken, SPA_META_Header) = (struct spa_meta_header){.seq = sequence};
  *(struct spa_meta_cursor *)meta_of(taken, SPA_META_Cursor) = (struct spa_meta_cursor){0};
  memset(meta_of(taken, SPA_META_VideoDamage), 0, 2 * sizeof(struct spa_meta_region));
  return taken;
}

static void send_frame(struct spa_region damage) {
  struct pw_buffer *taken = pw_stream_get_state(stream, NULL) == PW_STREAM_STATE_STREAMING ? take_buffer() : NULL;
  if (!taken) return;
  pwrite(taken->buffer->datas[0].fd, screen, sizeof screen, 0);
  *taken->buffer->datas[0].chunk = (struct spa_chunk){.size = sizeof screen, .stride = STRIDE};
  ((struct spa_meta_region *)meta_of(taken, SPA_META_VideoDamage))->region = damage;
  ((struct spa_meta_videotransform *)meta_of(taken, SPA_META_VideoTransform))->transform = transform;
  pw_stream_queue_buffer(stream, taken);
}

static void fill(struct spa_region area, unsigned colour) {
  uint32_t pixel = 0;
  for (int channel = 0; channel < 3; channel++) pixel |= (colour >> (16 - 8 * channel) & 0xFF) << shifts[channel];
  for (unsigned y = area.position.y; y < area.position.y + area.size.height; y++)
    for (unsigned x = area.position.x; x < area.position.x + area.size.width; x++)
      memcpy(&screen[y][pixel_bytes * x], &pixel, pixel_bytes);
}

static void send_cursor(int x, int y, int side) {
  struct pw_buffer *taken = take_buffer();
  if (!taken) return;
  struct spa_meta_cursor *cursor = meta_of(taken, SPA_META_Cursor);
  *cursor = (struct spa_meta_cursor){.id = 1, .position = {x, y}, .bitmap_offset = side < 0 ? 0 : sizeof *cursor};
  struct spa_meta_bitmap *bitmap = (void *)(cursor + 1);
  *bitmap = (struct spa_meta_bitmap){0};
  if (side > 0) {
    *bitmap = (struct spa_meta_bitmap){SPA_VIDEO_FORMAT_RGBA, {side, side}, 4 * side, sizeof *bitmap};
    memset(bitmap + 1, 0xFF, 4 * side * side);
  }
  pw_stream_queue_buffer(stream, taken);
}

static void on_line(void *data, int descriptor, uint32_t mask) {
  (void)data, (void)descriptor, (void)mask;
  char line[100] = {0};
  int x, y, width, height, colour, step;
  is_still = true;
  fgets(line, sizeof line, stdin);
  if (sscanf(line, "fill %d %d %d %d %d %d", &x, &y, &width, &height, &colour, &step) == 6) {
    fill(SPA_REGION(x, y, width, height), colour);
    sequence += step;
    send_frame(SPA_REGION(x, y, width, height));
  } else if (sscanf(line, "cursor %d %d %d", &x, &y, &width) == 3) {
    send_cursor(x, y, width);
  } else {
    pw_main_loop_quit(main_loop);
  }
}

static void on_state(void *data, enum pw_stream_state old, enum pw_stream_state state, const char *error) {
  (void)data, (void)error;
  if (old == PW_STREAM_STATE_CONNECTING && state == PW_STREAM_STATE_PAUSED) printf("%u\n", pw_stream_get_node_id(stream));
  if (state == PW_STREAM_STATE_STREAMING && resends) send_frame(SPA_REGION(0, 0, WIDTH, HEIGHT));
}

static void on_timer(void *data, uint64_t expirations) {
  (void)data, (void)expirations;
  if (!is_still) send_frame(SPA_REGION(0, 0, WIDTH, HEIGHT));
}

static const struct spa_pod *meta(struct spa_pod_builder *builder, uint32_t type, int size) {
  return spa_pod_builder_add_object(builder, SPA_TYPE_OBJECT_ParamMeta, SPA_PARAM_Meta, SPA_PARAM_META_type,
                                    SPA_POD_Id(type), SPA_PARAM_META_size, SPA_POD_Int(size));
}

static void on_param(void *data, uint32_t id, const struct spa_pod *param) {
  (void)data;
  if (id != SPA_PARAM_Format || !param) return;
  uint8_t room[1024];
  struct spa_pod_builder builder = SPA_POD_BUILDER_INIT(room, sizeof room);
  const struct spa_pod *params[5];
  data_type = spa_pod_find_prop(param, NULL, SPA_FORMAT_VIDEO_modifier) ? SPA_DATA_DmaBuf : SPA_DATA_MemFd;
  params[0] = spa_pod_builder_add_object(&builder, SPA_TYPE_OBJECT_ParamBuffers, SPA_PARAM_Buffers,
                                         SPA_PARAM_BUFFERS_buffers, SPA_POD_Int(8), SPA_PARAM_BUFFERS_blocks,
                                         SPA_POD_Int(1), SPA_PARAM_BUFFERS_size, SPA_POD_Int(sizeof screen),
                                         SPA_PARAM_BUFFERS_stride, SPA_POD_Int(STRIDE), SPA_PARAM_BUFFERS_dataType,
                                         SPA_POD_CHOICE_FLAGS_Int(1 << data_type));
  params[1] = meta(&builder, SPA_META_Header, sizeof(struct spa_meta_header));
  params[2] = meta(&builder, SPA_META_VideoDamage, 16 * sizeof(struct spa_meta_region));
  params[3] = meta(&builder, SPA_META_VideoTransform, sizeof(struct spa_meta_videotransform));
  params[4] = meta(&builder, SPA_META_Cursor,
                   sizeof(struct spa_meta_cursor) + sizeof(struct spa_meta_bitmap) + 4 * MAX_CURSOR_SIDE * MAX_CURSOR_SIDE);
  pw_stream_update_params(stream, params, 5);
}

static void on_add_buffer(void *data, struct pw_buffer *added) {
  (void)data;
  struct spa_data *memory = &added->buffer->datas[0];
  memory->type = data_type;
  memory->flags = SPA_DATA_FLAG_READWRITE;
  memory->fd = memfd_create("frame", 0);
  memory->maxsize = sizeof screen;
  ftruncate(memory->fd, sizeof screen);
}

static const struct spa_pod *format(struct spa_pod_builder *builder, uint32_t layout, bool has_modifier) {
  struct spa_pod_frame frame;
  spa_pod_builder_push_object(builder, &frame, SPA_TYPE_OBJECT_Format, SPA_PARAM_EnumFormat);
  spa_pod_builder_add(builder, SPA_FORMAT_mediaType, SPA_POD_Id(SPA_MEDIA_TYPE_video), SPA_FORMAT_mediaSubtype,
                      SPA_POD_Id(SPA_MEDIA_SUBTYPE_raw), SPA_FORMAT_VIDEO_format, SPA_POD_Id(layout),
                      SPA_FORMAT_VIDEO_size, SPA_POD_Rectangle(&SPA_RECTANGLE(WIDTH, HEIGHT)),
                      SPA_FORMAT_VIDEO_framerate, SPA_POD_Fraction(&SPA_FRACTION(0, 1)), 0);
  if (has_modifier) {
    spa_pod_builder_prop(builder, SPA_FORMAT_VIDEO_modifier, SPA_POD_PROP_FLAG_MANDATORY);
    spa_pod_builder_long(builder, MODIFIER);
  }
  return spa_pod_builder_pop(builder, &frame);
}

int main(int count, char **arguments) {
  static const struct pw_stream_events events = {PW_VERSION_STREAM_EVENTS, .state_changed = on_state,
                                                 .param_changed = on_param, .add_buffer = on_add_buffer};
  if (count != 8) return 2;
  uint32_t layout = spa_debug_type_find_type_short(spa_type_video_format, arguments[1]);
  pixel_bytes = atoi(arguments[2]);
  for (int channel = 0; channel < 3; channel++) shifts[channel] = atoi(arguments[3 + channel]);
  transform = atoi(arguments[6]);
  resends = atoi(arguments[7]);
  setlinebuf(stdout);
  /* Each line must wake the loop, so none may be read ahead. */
  setbuf(stdin, NULL);
  pw_init(NULL, NULL);
  main_loop = pw_main_loop_new(NULL);
  struct pw_loop *loop = pw_main_loop_get_loop(main_loop);
  stream = pw_stream_new_simple(loop, "producer", pw_properties_new(PW_KEY_MEDIA_CLASS, "Video/Source", NULL), &events, NULL);
  uint8_t room[1024];
  struct spa_pod_builder builder = SPA_POD_BUILDER_INIT(room, sizeof room);
  const struct spa_pod *formats[2];
  formats[0] = format(&builder, layout, true);
  formats[1] = format(&builder, layout, false);
  pw_stream_connect(stream, PW_DIRECTION_OUTPUT, PW_ID_ANY, PW_STREAM_FLAG_DRIVER | PW_STREAM_FLAG_ALLOC_BUFFERS, formats, 2);
  pw_loop_add_io(loop, STDIN_FILENO, SPA_IO_IN | SPA_IO_HUP, false, on_line, NULL);
  struct timespec period = {.tv_nsec = 50 * SPA_NSEC_PER_MSEC};
  pw_loop_update_timer(loop, pw_loop_add_timer(loop, on_timer, NULL), &period, &period, false);
  return pw_main_loop_run(main_loop);
}
